"""Ordering candidates for a query: features, signals, scores, evidence and copies. Imports no Haystack."""
