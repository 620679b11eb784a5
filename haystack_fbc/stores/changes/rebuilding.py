"""Rebuilding a folder's index beside the old one, while other processes go on reading and writing."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from haystack_fbc.errors import StoreError
from haystack_fbc.stores.changes.indexer import Indexer
from haystack_fbc.stores.changes.tally import Tally
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.opening import chosen_tower
from haystack_fbc.text.digest import DigestSettings

_SCRATCH = ".rebuild-"
_READ_AT_ONCE = 256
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
    built = store.provenance()
    entities = entities or (built.digest and DigestSettings.from_fingerprint(built.digest).entities)
    assert store.folder
    with _scratch_in(store.folder) as scratch:
        draft = FolderIndex(scratch)
        tower = encoder or chosen_tower(store)
        with closing(Indexer(draft, Tally(), model=model or built.model, entities=entities, encoder=tower)) as indexer:
            copied: dict[str, int] = {}
            for _ in range(_MOST_ROUNDS):
                if _catch_up(store, indexer, copied, advance) <= _FEW_CHANGES:
                    break
            with store.exclusive():
                _catch_up(store, indexer, copied, advance)
                store.become(draft)


def clear_abandoned(folder: Path) -> None:
    """Remove what a killed rebuild has left, unless one is running."""
    if any(folder.glob(f"{_SCRATCH}*")):
        with suppress(StoreError), _scratch_in(folder):
            pass


def _catch_up(store: FolderIndex, indexer: Indexer, copied: dict[str, int], advance: Callable[[int], None]) -> int:
    """Copy all that changed since the ``copied`` versions to the new index. Return how many documents that was."""
    versions = store.versions()
    changed = [id_ for id_, version in versions.items() if copied.get(id_) != version]
    # A document that is deleted before it is read must not stay as it was either.
    indexer.index.apply([], [id_ for id_, version in copied.items() if versions.get(id_) != version])
    pages = (store.fetch(changed[at : at + _READ_AT_ONCE]) for at in range(0, len(changed), _READ_AT_ONCE))
    for count in indexer.copy(document for page in pages for document in page):
        advance(count)
    copied.clear()
    copied.update(versions)
    return len(changed)


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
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
