"""Analysing one document's text: sentences, terms, entities and the digest. It imports neither torch nor Haystack."""
