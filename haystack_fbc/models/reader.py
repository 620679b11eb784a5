"""How one checkpoint reads documents."""

from haystack_fbc.models.backbone import load_tokenizer
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.inputs import InputMaker, Row, apart
from haystack_fbc.models.profile import Profile
from haystack_fbc.text.digest import Digest
from haystack_fbc.text.document import PlainDocument


class Reader:
    """Makes profiles, and the rows that the checkpoint's networks take. Training and ranking share it."""

    def __init__(self, checkpoint: Checkpoint, token: str | None = None) -> None:
        self._config = checkpoint.config
        self._idf = checkpoint.idf
        self._inputs = InputMaker(load_tokenizer(checkpoint.config.backbone, token), checkpoint.idf)

    def profile(self, document: PlainDocument, digest: Digest) -> Profile:
        return Profile(document, digest, self._idf, self._inputs)

    def light_row(self, side: str, profile: Profile) -> Row:
        assert self._config.light
        return self._inputs.light_row(side, profile.tokens, self._config.light)

    def fbc_row(self, first: Profile, second: Profile) -> Row:
        assert self._config.fbc
        row = self._inputs.pair_row(
            first.tokens,
            second.tokens,
            first.digest.term_counts,
            second.digest.term_counts,
            self._config.fbc.max_tokens,
        )
        return row if self._config.fbc.cross_encoder else apart(row)

    def pair_row(self, stage: Stage, first: Profile, second: Profile) -> Row:
        if stage == "light":
            return self.light_row("left", first) | self.light_row("right", second)
        return self.fbc_row(first, second)
