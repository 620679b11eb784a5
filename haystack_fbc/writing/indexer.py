"""Running a preset's indexing pipeline over batches of changes."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar, cast

from haystack import Document
from haystack.document_stores.types import DocumentStore

from haystack_fbc.components.key_sentence_extractor import KeySentenceExtractor
from haystack_fbc.errors import InputError
from haystack_fbc.files.changes import Change
from haystack_fbc.files.options import USUAL, ReadOptions
from haystack_fbc.loading import load_pipeline
from haystack_fbc.models.checkpoint import canonical_name
from haystack_fbc.presets import preset_for
from haystack_fbc.stores.index import as_index
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc.writing.digesting import digested_ahead
from haystack_fbc.writing.plan import Plan
from haystack_fbc.writing.tally import Tally

logger = logging.getLogger(__name__)

Item = TypeVar("Item")

_BATCH_DOCUMENTS = 128
_BATCH_CHARACTERS = 4_000_000


class Indexer:
    """It stands in for the pipeline's writer, since a batch also deletes, and gives way to newer revisions."""

    def __init__(
        self,
        store: DocumentStore,
        tally: Tally,
        *,
        model: str | None = None,
        entities: str | None = None,
        options: ReadOptions = USUAL,
    ) -> None:
        self.index = as_index(store)
        self._tally, self._options = tally, options
        built = self.index._provenance()
        _refuse_other_settings(built, model, entities, str(self.index))
        name = f"{preset_for(model or built.model)}-indexing"
        self._pipeline = load_pipeline(name, index=store, model=model, entities=entities)
        self._extractor = cast(KeySentenceExtractor, self._pipeline.get_component("extractor"))
        self._embedder = self._pipeline.get_component("embedder")

    def warm_up(self) -> None:
        """Load the models and make the index, so that a first row waits for neither."""
        self._prepared([Document(content="This text wakes the models.")])

    def store(self, changes: Iterable[Change], *, dry_run: bool = False) -> Iterator[int]:
        """Yield how many changes each batch held, once it is stored."""
        waiting: deque[Plan] = deque()

        def planned() -> Iterator[list[Document]]:
            for batch in batches(changes, lambda change: len(change.document.content)):
                waiting.append(Plan(batch, self.index, self._options))
                yield waiting[-1].documents

        for documents in planned() if dry_run else digested_ahead(planned(), self._settings()):
            plan = waiting.popleft()
            if dry_run:
                self._count(plan, {})
            else:
                self._commit(plan, documents)
            yield len(plan.changes)

    def store_now(self, changes: Sequence[Change]) -> None:
        plan = Plan(changes, self.index, self._options)
        self._commit(plan, plan.documents)

    def copy(self, documents: Iterable[Document]) -> Iterator[int]:
        """Store documents as they are, with new digests and vectors where the settings ask for them."""
        for batch in digested_ahead(batches(documents, lambda each: len(each.content or "")), self._settings()):
            self.index._apply(self._prepared(batch))
            yield len(batch)

    def close(self) -> None:
        self._pipeline.close()
        self.index.close()

    def _commit(self, plan: Plan, documents: list[Document]) -> None:
        rejected: dict[str, str] = {}
        if documents or plan.deletions or plan.notes:
            ready = self._prepared(documents)
            with self.index._exclusive():
                # Another writer may have stored a newer revision while the models ran.
                if not plan.still_holds(self.index):
                    plan = Plan(plan.changes, self.index, self._options)
                    ready = self._prepared(plan.documents)
                rejected = self.index._apply(ready, plan.deletions, plan.notes)
        self._count(plan, rejected)

    def _count(self, plan: Plan, rejected: dict[str, str]) -> None:
        for change, outcome in zip(plan.changes, plan.outcomes, strict=True):
            id_, place = change.document.id, change.document.place
            if id_ in rejected:
                logger.warning("Warning: %s: the server rejected %r: %s", place, id_[:200], rejected[id_])
                self._tally.add("rejected", place)
            elif isinstance(outcome, InputError):
                logger.warning("Warning: %s", outcome)
                self._tally.add("bad", place)
            else:
                self._tally.add(outcome, place)

    def _prepared(self, documents: list[Document]) -> list[Document]:
        return self._embedder.run(self._extractor.run(documents)["documents"])["documents"] if documents else []

    def _settings(self) -> DigestSettings:
        return self._extractor._settings.resolved()


def batches(items: Iterable[Item], length: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    characters = 0
    for item in items:
        batch.append(item)
        characters += length(item)
        if len(batch) == _BATCH_DOCUMENTS or characters > _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _refuse_other_settings(built: Provenance, model: str | None, entities: str | None, index: str) -> None:
    """The store refuses them too, but only once there is something to write."""
    digest = None
    if built.digest and entities:
        digest = DigestSettings.from_fingerprint(built.digest).model_copy(update={"entities": entities}).fingerprint
    built.admit(Provenance(model=model and canonical_name(model), digest=digest), index)
