"""The query that finds documents by the words of their titles."""

from haystack_fbc.engines.connection import Json

# The limit is the same as in a folder. A pasted paragraph would exceed the engine's limit on clauses.
_MOST_WORDS, _LONGEST_WORD = 12, 40


def title_query(field: str, words: str) -> Json:
    """Return a query for titles in which each of the words begins a word. Whole-word matches come first."""
    # The engine makes no term of punctuation, and would then match nothing.
    wanted = [word[:_LONGEST_WORD] for word in words.split() if any(map(str.isalnum, word))][:_MOST_WORDS]
    if not wanted:
        return {"match_none": {}}
    return {
        "bool": {"filter": [_begins(field, word) for word in wanted], "should": {"match": {field: " ".join(wanted)}}}
    }


def _begins(field: str, word: str) -> Json:
    """Match a title word that begins with ``word``. The engine tells straight apostrophes from curly ones."""
    spellings = dict.fromkeys((word.replace("’", "'"), word.replace("'", "’")))
    return {
        "bool": {"should": [{"match_bool_prefix": {field: {"query": each, "operator": "and"}}} for each in spellings]}
    }
