"""Embedding documents with a tower, and the sample documents that a conversion is calibrated on."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from haystack_fbc.models.backbone import load_tokenizer
from haystack_fbc.models.backends.runner import NetworkSource, Runner, Runtime
from haystack_fbc.models.inputs import Row, Segments, pad, tower_row, tower_words
from haystack_fbc.models.token_states import Words
from haystack_fbc.models.tower import Tower
from haystack_fbc.text.digest import Digest, DigestSettings, digest_of
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.entities import RULES


class Embedder:
    def __init__(self, tower: Tower, runtime: Runtime, token: str | None = None, *, with_states: bool = False) -> None:
        """:param with_states: Offer ``embed_words`` even if the tower has no projection yet."""
        self.tower, self._with_states = tower, with_states or tower.projection is not None
        self._tokenizer = load_tokenizer(tower.config.backbone, token)
        source = NetworkSource(
            identity=f"{tower.identity} with states" if self._with_states else tower.identity,
            build=lambda: tower.build(token, with_states=self._with_states),
            samples=self._samples,
            checks=self._checks,
            full_length=tower.config.max_tokens,
        )
        self._runner = Runner(source, runtime)

    def load(self) -> None:
        self._runner.load()

    def embed(self, documents: Sequence[Segments], *, as_queries: bool = False) -> np.ndarray:
        """Return unit vectors, ``(documents, width)``."""
        outputs = self._runner.run(self._rows(documents, as_queries=as_queries))
        return np.array([output[0] if self._with_states else output for output in outputs])

    def embed_for_index(
        self, documents: Sequence[Segments], languages: Sequence[str | None], *, as_queries: bool = False
    ) -> list[tuple[np.ndarray, str]]:
        """Return each document's vector, and its token states as a digest holds them, if the tower keeps any."""
        if not (projection := self.tower.projection):
            return [(vector, "") for vector in self.embed(documents, as_queries=as_queries)]
        embedded = self.embed_words(documents, languages, as_queries=as_queries)
        return [(vector, projection.packed(words, self.tower.identity)) for vector, words in embedded]

    def embed_words(
        self, documents: Sequence[Segments], languages: Sequence[str | None], *, as_queries: bool = False
    ) -> list[tuple[np.ndarray, Words]]:
        """Return each document's vector, and the states of its words. A word's state is the sum of its tokens'."""
        embedded, outputs = [], self._runner.run(self._rows(documents, as_queries=as_queries))
        for segments, language, output in zip(documents, languages, outputs, strict=True):
            members, keys, in_title = tower_words(self._tokenizer, segments, self.tower.config, language, as_queries)
            states = np.einsum("wt,td->wd", members, output[1:][: members.shape[1]])
            states /= np.linalg.norm(states, axis=1, keepdims=True)
            embedded.append((output[0].copy(), Words(states, keys, in_title)))
        return embedded

    def _rows(self, documents: Sequence[Segments], *, as_queries: bool = False) -> list[Row]:
        return [tower_row(self._tokenizer, document, self.tower.config, is_query=as_queries) for document in documents]

    def _samples(self) -> list[Row]:
        return [pad([row]) for row in self._rows([Segments.of(*sample) for sample in sample_documents()])]

    def _checks(self) -> list[Row]:
        """Titles alone and long texts, since a conversion may hold only near the length that it was traced at."""
        titles, _, texts = zip(*(Segments.of(*sample) for sample in sample_documents()), strict=True)
        joined = [" ".join(texts[at:]) for at in range(0, len(texts), 3)]
        return self._rows([Segments("", "", text) for text in (*titles, *joined)])


def sample_documents() -> list[tuple[PlainDocument, Digest]]:
    lines = (files("haystack_fbc.models.backends") / "samples.txt").read_text("utf-8").splitlines()
    documents = [PlainDocument(title=title, content=content) for title, content in (line.split("|") for line in lines)]
    return [(document, digest_of(document, DigestSettings(entities=RULES))) for document in documents]
