"""The limits on input. Each is far above real use, and the docs state them."""

from haystack_fbc.errors import InputError

DOCUMENT_CHARACTERS = 10_000_000
ROW_CHARACTERS = 64_000_000
"""The longest row as it is written in a file, where JSON may escape one character as six."""
NESTING = 32
EXPANSION = 200
FREE_EXPANSION_BYTES = 32_000_000


def check_length(length: int, place: object, limit: int = DOCUMENT_CHARACTERS) -> None:
    if length > limit:
        raise InputError(f"{place} is over the limit of {limit:,} characters. Split it into several documents.")


def check_expansion(expanded: int, packed: int, place: object) -> None:
    if expanded > FREE_EXPANSION_BYTES + EXPANSION * packed:
        raise InputError(f"{place} expands to over {EXPANSION} times its size, which is the limit.")


def check_nesting(value: object, place: object) -> None:
    level = [value]
    for _ in range(NESTING + 1):
        if not (holders := [each for each in level if isinstance(each, dict | list)]):
            return
        level = [item for each in holders for item in (each.values() if isinstance(each, dict) else each)]
    raise too_deep(place)


def too_deep(place: object) -> InputError:
    return InputError(f"{place} is nested deeper than the limit of {NESTING} levels.")
