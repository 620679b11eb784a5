"""Finding Chinese names and word boundaries, with jieba's dictionary."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

_KINDS = {"nr": "PERSON", "nrfg": "PERSON", "nrt": "PERSON", "ns": "GPE", "nt": "ORG", "nz": "PRODUCT"}
_TITLE = re.compile("《([^《》]{1,30})》")
_KNOWN_PLACE = re.compile("[中美英法德韩泰]国|日本|印度|北京|上海|香港|台湾")
_BODIES = frozenset("公司 集团 大学 银行 医院 协会 研究院 委员会".split())
# These say what kind of body it is, and not which.
_TRADES = frozenset(
    "科技 技术 芯片 保险 物业 电信 通信 网络 互联网 金融 地产 房地产 航空 上市 上市公司 有限 商业 企业".split()
)


def chinese_names(sentences: Sequence[str]) -> list[list[tuple[str, str]]]:
    """Return each sentence's names, with their kinds.

    The dictionary calls many ordinary words of two characters names, so the document must use such a word twice.
    """
    import rjieba

    tagged = [list(_tagged_names(rjieba.tag(_encodable(each)))) for each in sentences]
    # A longer name may begin with it, as a company's full name does.
    uses = Counter(word[:2] for found in tagged for word, _ in found)
    return [
        [(title, "WORK_OF_ART") for title in _TITLE.findall(sentence)]
        + [(word, kind) for word, kind in found if len(word) > 2 or _is_short_name(word, uses[word])]
        for sentence, found in zip(sentences, tagged, strict=True)
    ]


def word_boundaries(text: str) -> set[int]:
    import rjieba

    return set(accumulate(map(len, rjieba.cut(_encodable(text))), initial=0))


def _tagged_names(words: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for (word, tag), (following, _) in pairwise([*words, ("", "")]):
        if tag in _KINDS:
            yield word, _KINDS[tag]
        elif tag == "n" and following in _BODIES and len(word) > 1 and word not in _TRADES:
            yield word + following, "ORG"


def _is_short_name(word: str, uses: int) -> bool:
    return len(word) == 2 and (uses > 1 or bool(_KNOWN_PLACE.fullmatch(word)))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
