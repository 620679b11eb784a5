# FBC's settings for AAN.
extends: fbc
