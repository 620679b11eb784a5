"""How one checkpoint reads documents."""

from typing import Any

from haystack_fbc.models.backbone import load_tokenizer
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.inputs import InputMaker, Row, Side, apart
from haystack_fbc.ranking.features import Packed
from haystack_fbc.ranking.profile import Profile
from haystack_fbc.ranking.tokenizing import SegmentTokenizer
from haystack_fbc.text.digest import Digest
from haystack_fbc.text.document import PlainDocument


class Reader:
    """Makes profiles, and the rows that the checkpoint's networks take. Training and ranking share it."""

    def __init__(self, checkpoint: Checkpoint, token: str | None = None) -> None:
        self.idf, self.idf_in = checkpoint.idf, checkpoint.idf_in
        self._config = checkpoint.config
        self.reads_excerpts = checkpoint.config.reads_excerpts
        self._tokenizer = SegmentTokenizer(checkpoint.config.backbone, token)
        self._inputs = InputMaker(load_tokenizer(checkpoint.config.backbone, token), checkpoint.idf)

    def profile(
        self, document: PlainDocument, digest: Digest | dict[str, Any], packed: Packed | None = None
    ) -> Profile:
        return Profile(document, digest, self._tokenizer, packed)

    def light_row(self, side: str, profile: Profile) -> Row:
        assert self._config.light
        return self._inputs.light_row(side, profile.tokens, self._config.light)

    def fbc_row(self, first: Profile, second: Profile) -> Row:
        assert self._config.fbc
        one, other = (Side(each.tokens, each.terms.keys) for each in (first, second))
        row = self._inputs.pair_row(one, other, self._config.fbc.max_tokens)
        return row if self._config.fbc.cross_encoder else apart(row)

    def pair_row(self, stage: Stage, first: Profile, second: Profile) -> Row:
        if stage == "light":
            return self.light_row("left", first) | self.light_row("right", second)
        return self.fbc_row(first, second)
