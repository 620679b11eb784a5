"""Answering a query from an index, for the command and the service alike."""
