"""Storing changes in batches, and rebuilding an index beside the old one while others read and write."""

import logging
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from more_itertools import chunked, constrained_batches

from haystack_fbc.errors import InputError, StoreError
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import canonical_name, load_checkpoint
from haystack_fbc.models.tower import Tower
from haystack_fbc.presets import DEFAULT_PRESET
from haystack_fbc.readers.changes import Change, Origin, refuse_another_site
from haystack_fbc.readers.history import Settings
from haystack_fbc.readers.row import DEFAULT_OPTIONS, ReadOptions
from haystack_fbc.record import Record
from haystack_fbc.stores.changes.plan import Plan, Tally
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.interface import Index
from haystack_fbc.stores.opening import checkpoint_of, chosen_tower, digest_settings, tower_for
from haystack_fbc.stores.overrides import moved_overrides, restored_overrides
from haystack_fbc.stores.preparing import Preparer, analysed_ahead
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.stores.view import is_library
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc.text.entities import load_recogniser
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.languages import LanguageCheck

logger = logging.getLogger(__name__)

Item = TypeVar("Item")

_BATCH_DOCUMENTS = 128
_BATCH_CHARACTERS = 4_000_000


class Indexer:
    """Applies changes to an index: additions, corrections and deletions, as ``conflicts.py`` resolves them.

    It prepares documents the same way as the indexing pipelines.
    """

    def __init__(
        self,
        index: Index,
        tally: Tally,
        *,
        model: str | None = None,
        entities: str | None = None,
        encoder: str | Tower | None = None,
        options: ReadOptions = DEFAULT_OPTIONS,
        if_new: Settings | None = None,
    ) -> None:
        """Check the settings against the index's own.

        :param if_new: The settings for a new index, unless ``model`` names others.
        """
        self.index = index
        self._tally, self._options = tally, options
        provenance = self.index.provenance()
        _refuse_other_settings(provenance, model, entities, str(self.index))
        if if_new and not (provenance.model or provenance.digest or model):
            provenance, encoder = Provenance(model=if_new.model, digest=if_new.digest), encoder or if_new.encoder
        self._model = checkpoint_of(provenance, model) or DEFAULT_PRESET
        self._given_settings = digest_settings(provenance, self._model)
        if entities:
            self._given_settings = self._given_settings.model_copy(update={"entities": entities})
            # A recogniser that is not installed stops the run before it has said or stored anything.
            load_recogniser(str(self._settings().entities))
        self._language = LanguageCheck(self._given_settings.language)
        self._tower = tower_for(index, self._model, encoder=encoder) if isinstance(encoder, str) else encoder
        if self._tower:
            provenance.merged_with(Provenance(tower=self._tower.identity), str(index))

    def warm_up(self) -> None:
        """Load the models and make the index, so that a first row waits for neither."""
        self._prepared([Record(id="", content="This text wakes the models.")])

    def store(self, changes: Iterable[Change], *, dry_run: bool = False) -> Iterator[int]:
        """Store the changes in batches, and yield the size of each batch once it is stored."""
        waiting: deque[Plan] = deque()

        def planned() -> Iterator[list[Record]]:
            for batch in batches(changes, lambda change: len(change.document.content)):
                waiting.append(Plan(batch, self.index, self._options))
                yield waiting[-1].documents

        for documents in planned() if dry_run else self._analysed(planned()):
            plan = waiting.popleft()
            if dry_run:
                self._count(plan, {})
            else:
                self._count(*self._commit(plan, documents))
            yield len(plan.changes)

    def refuse_other_sites(self, origins: Mapping[str, tuple[str, Origin]]) -> None:
        """Raise an error if any of these ids is stored for another site's article."""
        for ids in chunked(origins, _BATCH_DOCUMENTS):
            for stored in self.index.fetch(ids):
                location, origin = origins[stored.id]
                refuse_another_site(stored.id, location, Origin.of(stored.content, stored.meta), origin)

    def store_now(self, changes: Sequence[Change]) -> None:
        """Store the changes as one batch, and count them."""
        self._count(*self.apply(changes))

    def apply(self, changes: Sequence[Change]) -> tuple[Plan, dict[str, str]]:
        """Store the changes, and count none. Return the plan that held, and the reason for each rejected id."""
        plan = Plan(changes, self.index, self._options)
        return self._commit(plan, plan.documents)

    def copy(self, documents: Iterable[Record]) -> Iterator[int]:
        """Store documents as they are, with new digests and vectors where the settings ask for them."""
        for batch in self._analysed(batches(documents, lambda document: len(document.content or ""))):
            self.index.apply(self._prepared(batch))
            yield len(batch)

    def upgrade(self) -> Iterator[int]:
        """Bring an index of an earlier format up to date, and yield how many documents each batch held."""
        return self.index.upgrade(self._preparer.with_features)

    def close(self) -> None:
        self.index.close()

    def _commit(self, plan: Plan, documents: list[Record]) -> tuple[Plan, dict[str, str]]:
        """Embed the plan's documents and store it, or a new plan if the index has changed meanwhile."""
        rejected: dict[str, str] = {}
        if documents or plan.deletions or plan.notes:
            ready = self._prepared(documents)
            with self.index.write_transaction():
                # Another writer may have stored a newer revision while the models ran.
                if not plan.is_current(self.index):
                    plan = Plan(plan.changes, self.index, self._options)
                    ready = self._prepared(plan.documents)
                rejected = self.index.apply(ready, plan.deletions, plan.notes)
                if plan.moved and (moved := moved_overrides(self.index.overrides(), plan.moved)):
                    self.index.put_overrides(moved)
        restored = [override for change in plan.changes for override in restored_overrides(change.document, self.index)]
        if restored:
            self.index.put_overrides(restored)
        return plan, rejected

    def _count(self, plan: Plan, rejected: dict[str, str]) -> None:
        for change, outcome in zip(plan.changes, plan.outcomes, strict=True):
            id_, location = change.document.id, change.document.location
            if id_ in rejected:
                logger.warning("Warning: %s: the server rejected %r: %s", location, id_[:200], rejected[id_])
                self._tally.add("rejected", location)
            elif isinstance(outcome, InputError):
                logger.warning("Warning: %s", outcome)
                self._tally.add("bad", location)
            else:
                self._tally.add(outcome, location)
        if not is_library(self._model):
            for document in plan.documents_afterwards:
                if document.id not in rejected:
                    self._tally.add_access(document.meta)

    def _analysed(self, batches: Iterable[list[Record]]) -> Iterator[list[Record]]:
        return analysed_ahead(batches, load_checkpoint(self._model).config.backbone, self._settings())

    def _prepared(self, documents: list[Record]) -> list[Record]:
        if not documents:
            return []
        self._language.check([document.content for document in documents])
        # A mistaken recogniser is found out before a new index is made.
        load_recogniser(str(self._settings().entities))
        prepared = self._preparer.prepare(documents, self._settings())
        # Only now, so that an index never records an encoder that was refused.
        self.index.store_tower(self._preparer.tower, canonical_name(self._model))
        return prepared

    def _settings(self) -> DigestSettings:
        return self._given_settings.resolved()

    @cached_property
    def _preparer(self) -> Preparer:
        tower = self._tower or tower_for(self.index, self._model)
        return Preparer(load_checkpoint(self._model), Runtime(), MetaFields(), tower=tower)


def batches(items: Iterable[Item], length: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Yield lists that are bounded in number and in characters. A longer item comes alone."""
    return map(list, constrained_batches(items, _BATCH_CHARACTERS, _BATCH_DOCUMENTS, length, strict=False))


def _refuse_other_settings(provenance: Provenance, model: str | None, entities: str | None, index: str) -> None:
    """Raise an error if the settings differ from the index's. The index would notice only at the first write."""
    digest = None
    if entities and (stored := provenance.digest_settings):
        digest = stored.model_copy(update={"entities": entities}).fingerprint
    provenance.merged_with(Provenance(model=model and canonical_name(model), digest=digest), index)


# Rebuilding a folder.

_SCRATCH = ".rebuild-"
# Other writers wait during the last round, so the rounds before it leave it little to do.
_FEW_CHANGES, _MOST_ROUNDS = 32, 8


def rebuild(
    store: FolderIndex,
    model: str | None,
    entities: str | None,
    advance: Callable[[int], None],
    encoder: str | None = None,
) -> None:
    """Rebuild the index, and swap the result in.

    :param advance: Called with the number of newly finished documents.
    """
    provenance = store.provenance()
    model = model or provenance.model
    if not entities and (settings := provenance.digest_settings):
        entities = settings.entities
    assert store.folder
    with _scratch_in(store.folder) as scratch:
        draft = FolderIndex(scratch)
        tower = encoder or chosen_tower(store)
        with closing(Indexer(draft, Tally(), model=model, entities=entities, encoder=tower)) as indexer:
            copied: dict[str, int] = {}
            for _ in range(_MOST_ROUNDS):
                if _catch_up(store, indexer, copied, advance) <= _FEW_CHANGES:
                    break
            with store.write_transaction():
                _catch_up(store, indexer, copied, advance)
                store.replace_with(draft)


def clear_abandoned(folder: Path) -> None:
    """Remove what a killed rebuild has left, unless one is running."""
    if any(folder.glob(f"{_SCRATCH}*")):
        with suppress(StoreError), _scratch_in(folder):
            pass


def _catch_up(store: FolderIndex, indexer: Indexer, copied: dict[str, int], advance: Callable[[int], None]) -> int:
    """Copy all that changed since the ``copied`` rows to the new index. Return how many documents that was."""
    rows = store.all_rows()
    changed = [id_ for id_, row in rows.items() if copied.get(id_) != row]
    # A document that is deleted before it is read must not stay as it was either.
    indexer.index.apply([], [id_ for id_, row in copied.items() if rows.get(id_) != row])
    for count in indexer.copy(document for ids in chunked(changed, _BATCH_DOCUMENTS) for document in store.fetch(ids)):
        advance(count)
    copied.clear()
    copied.update(rows)
    return len(changed)


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """Take the folder's lock on rebuilding, and lend a path inside it that is removed afterwards."""

    def clear() -> None:
        for path in folder.glob(f"{_SCRATCH}*"):
            shutil.rmtree(path, ignore_errors=True)

    try:
        lock = FileLock(folder / ".rebuilding.lock").acquire(timeout=0)
    except Timeout as error:
        raise StoreError(f"{folder} is being rebuilt by another run.") from error
    except OSError as error:
        raise StoreError(f"{folder} cannot be written: {error.strerror}.") from error
    with lock:
        clear()
        try:
            yield folder / f"{_SCRATCH}draft"
        finally:
            clear()
