# FBC's settings for OC.
extends: fbc
