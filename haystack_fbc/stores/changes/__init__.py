"""Applying changes to an index, doing only the work that is new."""
