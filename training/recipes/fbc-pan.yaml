# FBC's settings for PAN.
extends: fbc
