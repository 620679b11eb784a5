"""Haystack components, one a file."""
