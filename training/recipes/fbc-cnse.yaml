# FBC's settings for CNSE.
extends: fbc
backbone: google-bert/bert-base-chinese
digest: {language: zh, max_words: 100}
