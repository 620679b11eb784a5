"""Keeping the copies of one text from filling a list of candidates."""

from collections.abc import Callable, Collection, Mapping

from haystack_fbc.ranking.features import Packed
from haystack_fbc.record import Record
from haystack_fbc.retrieval.hybrid_search import Scores
from haystack_fbc.text.digest import digest_meta

_DEEPEST, _DEEPENING = 10_000, 5


def beyond_copies(
    scores: Scores,
    found: Mapping[str, Record],
    search: Callable[[int], Scores],
    fetch: Callable[[Collection[str]], list[Record]],
) -> Scores:
    """If most of the list repeats a few texts, keep its better half, and add other texts from further down."""
    count = depth = len(scores)
    texts, kinds = {}, set()
    for id_, document in found.items():
        texts[id_] = _text_key(document)
        kinds.add(texts[id_])
        if 2 * len(kinds) >= len(found):
            return scores
    kept = dict(list(scores.items())[: count // 2])
    seen = {texts.get(id_) for id_ in kept}
    while True:
        for id_, score in scores.items():
            if len(kept) < count and id_ in texts and texts[id_] not in seen:
                seen.add(texts[id_])
                kept[id_] = min(score, *kept.values())
        if len(kept) == count or len(scores) < depth or depth >= _DEEPEST:
            break
        scores = search(depth := min(_DEEPENING * depth, _DEEPEST))
        texts |= {each.id: _text_key(each) for each in fetch(scores.keys() - texts.keys())}
    spare = [id_ for id_ in found if id_ not in kept][: count - len(kept)]
    return kept | dict.fromkeys(spare, min(kept.values()))


def _text_key(document: Record) -> object:
    """Copies nearly always have the same lowest hashes among their runs of terms."""
    packed = Packed.in_digest(digest_meta(document.meta))
    return packed.sketch().lowest[:2].tobytes() if packed else document.content or document.id
