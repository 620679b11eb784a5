"""The limits on input. Each is far above real use, and the docs state them."""

from haystack_fbc.errors import InputError

DOCUMENT_CHARACTERS = 10_000_000
ROW_CHARACTERS = 64_000_000
"""The longest row as it is written in a file, where JSON may escape one character as six."""
NESTING = 32
EXPANSION = 200
FREE_EXPANSION_BYTES = 32_000_000


def check_length(length: int, source: object, limit: int = DOCUMENT_CHARACTERS) -> None:
    if length > limit:
        raise InputError(f"{source} is over the limit of {limit:,} characters. Split it into several documents.")


def check_expansion(expanded: int, packed: int, source: object) -> None:
    if expanded > FREE_EXPANSION_BYTES + EXPANSION * packed:
        raise InputError(f"{source} expands to over {EXPANSION} times its size, which is the limit.")


def check_nesting(value: object, source: object) -> None:
    level = [value]
    for _ in range(NESTING + 1):
        if not (holders := [item for item in level if isinstance(item, dict | list)]):
            return
        level = [item for holder in holders for item in (holder.values() if isinstance(holder, dict) else holder)]
    raise too_deep(source)


def too_deep(source: object) -> InputError:
    return InputError(f"{source} is nested deeper than the limit of {NESTING} levels.")
