# FBC's settings for CNSS.
extends: fbc-cnse
