# FBC's settings for S2ORC.
extends: fbc
