"""Files of labelled pairs as training data, divided into splits and checked."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc_training.data.mined import Mined, Query, Split
from haystack_fbc_training.data.pair_files import Pair, is_cnse, read_pairs
from haystack_fbc_training.data.preparing import digest_all
from haystack_fbc_training.data.splits import SPLIT_NAMES, USUAL_SHARES, connect, divide

logger = logging.getLogger(__name__)

_CNSE_SHARES: dict[Split, float] = {"test": 0.2, "dev": 0.2}
# A group may hold this share of the pairs, or this many.
_LARGEST_GROUP, _SMALL_GROUP = 0.2, 10


def split_named(path: Path) -> Split | None:
    words = re.findall("[a-z]+", path.name.lower())
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)


def read_pair_set(paths: Sequence[Path], documents: Sequence[FileDocument], encoding: str | None) -> list[Pair]:
    """Read labelled pairs.

    Each goes to the split that its row or its file's name gives, and the rest are split here.
    """
    by_id = {document.id: document for document in documents}
    read = [(path, pair) for path in paths for pair in read_pairs(path, by_id, encoding)]
    pairs = [replace(pair, split=pair.split or split_named(path)) for path, pair in read if pair]
    if not pairs:
        problem = f"all {len(read):,} pairs name unknown ids" if read else "there are no pairs"
        raise InputError(f"{', '.join(map(str, paths))}: {problem}.")
    if len(pairs) < len(read):
        logger.warning("Warning: %d pairs name ids that are not in the collection.", len(read) - len(pairs))
    given = {pair.split for pair in pairs}
    if given == {None}:
        # CNSE and CNSS are divided by pair in the papers that use them.
        by_pair = is_cnse(paths[0], encoding)
        pairs = _divided(pairs, _CNSE_SHARES if by_pair else USUAL_SHARES, by_pair=by_pair)
    elif "dev" not in given:
        pairs = _divided(pairs, {"dev": USUAL_SHARES["dev"]}, by_pair=False)
    pairs = [replace(pair, split=pair.split or "train") for pair in pairs]
    _warn_of_overlap(pairs)
    return pairs


def as_mined(pairs: Sequence[Pair], splits: Collection[Split], settings: DigestSettings, name: str) -> Mined:
    wanted = [pair for pair in pairs if pair.split in splits]
    documents = {_key(side, with_date=True): side for pair in wanted for side in pair.sides}
    places = {key: place for place, key in enumerate(documents)}
    queries = []
    for pair, story in zip(wanted, _groups(wanted), strict=True):
        assert pair.split
        first, second = (places[_key(side, with_date=True)] for side in pair.sides)
        queries.append(
            Query(
                place=first, split=pair.split, story=story, related=[second] if pair.label else [], candidates=[second]
            )
        )
    return Mined(name=name, kind="pairs", records=digest_all(list(documents.values()), settings), queries=queries)


def _key(document: FileDocument, *, with_date: bool = False) -> str:
    return fingerprint(document.meta.get("title"), document.content, with_date and document.meta.get("date"))


def _groups(pairs: Sequence[Pair]) -> list[int]:
    """Group the pairs, so that those that share a text are in one group.

    Negatives that reuse texts can chain most pairs into one. Then only related pairs join their texts, and a negative
    goes with its first. If even those make one chain, each pair is a group.
    """
    numbers: dict[str, int] = {}
    ends = [
        (numbers.setdefault(_key(pair.sides[0]), len(numbers)), numbers.setdefault(_key(pair.sides[1]), len(numbers)))
        for pair in pairs
    ]
    for links in (ends, [own for own, pair in zip(ends, pairs, strict=True) if pair.label]):
        by_text = connect(len(numbers), links)
        groups = [by_text[first] for first, _ in ends]
        if max(Counter(groups).values(), default=0) <= max(_LARGEST_GROUP * len(pairs), _SMALL_GROUP):
            return groups
    return list(range(len(pairs)))


def _divided(pairs: Sequence[Pair], shares: dict[Split, float], *, by_pair: bool) -> list[Pair]:
    free = [pair for pair in pairs if pair.split in (None, "train")]
    groups = list(range(len(free))) if by_pair else _groups(free)
    splits = divide(groups, shares)
    fixed = [pair for pair in pairs if pair.split not in (None, "train")]
    return [replace(pair, split=splits[group]) for pair, group in zip(free, groups, strict=True)] + fixed


def _warn_of_overlap(pairs: Sequence[Pair]) -> None:
    keys = [frozenset(map(_key, pair.sides)) for pair in pairs]
    trained = {key for key, pair in zip(keys, pairs, strict=True) if pair.split == "train"}
    for split in ("dev", "test"):
        if count := sum(key in trained for key, pair in zip(keys, pairs, strict=True) if pair.split == split):
            logger.warning("Warning: %d %s pairs are also in train.", count, split)
