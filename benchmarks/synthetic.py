"""Any number of varied documents, each blended from three real ones.

A blend has the title and key sentences of the first. Its vector is a random mixture of the three, with noise. Each of
its terms is kept from one of the three by the same shares. A rare term mostly gets one of many endings, so the
vocabulary grows as a real archive's does.
"""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta
from itertools import compress
from pathlib import Path

import numpy as np
from haystack import Document

from haystack_fbc import FaissStore
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.idf import BANDS
from haystack_fbc.models.vector_marks import mark
from haystack_fbc.record import Record
from haystack_fbc.stores.preparing import Preparer
from haystack_fbc.text.digest import DIGEST_KEY, Digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.sentences import split_sentences
from haystack_fbc.text.terms import term_keys

BATCH = 2_000
DESKS = 100

_BYTES_A_DOCUMENT = 9_000
_NOISE = 0.35
_ENDINGS = 1.5


class Blender:
    def __init__(self, real: Sequence[Document], checkpoint: Checkpoint) -> None:
        self._tower = checkpoint.tower.identity
        self._preparer = Preparer(checkpoint, Runtime(), MetaFields())
        self._vectors = np.array([each.embedding for each in real], np.float32)
        self._leads, self._terms = [], []
        for each in real:
            digest = Digest.from_meta(each.meta[DIGEST_KEY])
            plain = PlainDocument(title=each.meta["title"], content=" ".join(digest.key_sentences(each.content)))
            lead = replace(digest, source=plain.fingerprint, sentences=tuple(split_sentences(plain.content)))
            self._leads.append((plain, lead))
            rare = checkpoint.idf.bands(term_keys(digest.term_counts)) == BANDS
            self._terms.append(list(zip(digest.term_counts, digest.term_counts.values(), rare.tolist(), strict=True)))

    def fill(self, folder: Path, size: int) -> Path:
        """Add blends to a store until it holds ``size`` documents."""
        with closing(FaissStore(folder)) as store:
            stored = store.count_documents()
            if shutil.disk_usage(folder.parent).free < (needed := (size - stored) * _BYTES_A_DOCUMENT):
                sys.exit(f"{folder} needs {needed / 1e9:.0f} GB free.")
            for batch in self.batches(stored, size):
                stored += store.write_documents(batch)
                print(f"Building {folder}: {stored:,}", end="\r", file=sys.stderr)
        return folder

    def batches(self, start: int, end: int) -> Iterator[list[Document]]:
        """A document depends only on its number, so a smaller store is the start of a larger one."""
        for first in range(start, end, BATCH):
            draw = np.random.default_rng(first)
            yield [self._blend(number, draw) for number in range(first, min(first + BATCH, end))]

    def _blend(self, number: int, draw: np.random.Generator) -> Document:
        parents, shares = draw.integers(len(self._leads), size=3), np.sort(draw.dirichlet([2] * 3))[::-1]
        vector = shares @ self._vectors[parents]
        vector = vector / np.linalg.norm(vector) + _NOISE * draw.normal(size=len(vector)) / len(vector) ** 0.5
        vector = (vector / np.linalg.norm(vector)).astype(np.float32)
        ending, counts = f"x{at}" if (at := draw.zipf(_ENDINGS)) > 1 else "", {}
        for parent, share in zip(parents, shares, strict=True):
            kept = compress(self._terms[parent], (draw.random(len(self._terms[parent])) < share).tolist())
            counts |= {term + ending if is_rare else term: count for term, count, is_rare in kept}
        plain, lead = self._leads[parents[0]]
        meta = {
            "title": plain.title,
            "date": (date(2010, 1, 1) + timedelta(int(draw.integers(4_000)))).isoformat(),
            "desk": number % DESKS,
            DIGEST_KEY: replace(lead, term_counts=counts).to_meta() | mark(self._tower, vector),
        }
        blend = self._preparer.with_features(Record(id=f"blend-{number}", content=plain.content, meta=meta))
        return Document(id=blend.id, content=blend.content, meta=blend.meta, embedding=vector.tolist())
