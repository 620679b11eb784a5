"""Presenting results as JSON, in a terminal, or as a web page."""
