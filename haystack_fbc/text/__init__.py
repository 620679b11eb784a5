"""What can be learnt from one document's text. Imports neither torch nor Haystack."""
