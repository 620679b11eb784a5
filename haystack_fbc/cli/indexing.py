"""``index``: check the files, then store them in batches."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from haystack_fbc.cli.running import import_haystack, tell
from haystack_fbc.cli.upkeep import existing_index
from haystack_fbc.errors import InputError
from haystack_fbc.files.columns import FileDocument
from haystack_fbc.files.sources import Source
from haystack_fbc.files.sources import find_sources
from haystack_fbc.files.documents import read_documents


def index_files(
    paths: Sequence[Path], folder: Path, *, model: str | None, entities: str | None, encoding: str | None, rebuild: bool
) -> None:
    sources, others = find_sources(paths)
    # A first pass is cheap beside the models. It finds a bad row before any work, and which row of an id is its last.
    last_rows: dict[str, int] = {}
    empty: list[str] = []
    rows = 0
    has_text, other_fields = False, set[str]()
    for document in _read_all(sources, encoding):
        if not (has_text := has_text or bool(document.content)):
            other_fields.update(document.meta.keys() - {"title", "date"})
        if document.is_empty:
            empty.append(document.place)
        else:
            last_rows[document.id] = rows
        rows += 1
    if paths and not last_rows:
        raise InputError(f"Found no document with a text or a title in {', '.join(map(str, paths))}.")
    if not has_text and other_fields:
        tell(
            "Warning: no row has a text, so only titles are matched. If one of the fields "
            f"{', '.join(sorted(other_fields)[:12])} holds it, name that one content."
        )

    import_haystack()
    from haystack_fbc.cli.storing import rebuild_index, store_documents

    if rebuild:
        with existing_index(folder):
            tell(f"Rebuilt {rebuild_index(folder, model=model, entities=entities):,} documents.")
    if not paths:
        return
    wanted = (each for row, each in enumerate(_read_all(sources, encoding)) if last_rows.get(each.id) == row)
    counts = store_documents(wanted, len(last_rows), folder, model=model, entities=entities)
    repeated = rows - len(empty) - len(last_rows)
    if repeated:
        tell(f"Warning: skipped {repeated:,} with an id that a later row repeats. The last row of an id wins.")
    if empty:
        tell(f"Warning: skipped {len(empty):,} with no text and no title. The first is {empty[0]}.")
    if others:
        tell(f"Warning: skipped {len(others):,} of no known kind of file. The first is {others[0]}.")
    counts["skipped"] = repeated + len(empty) + len(others)
    print(", ".join(f"{counts[name]:,} {name}" for name in ("added", "updated", "unchanged", "skipped")) + ".")


def _read_all(sources: Sequence[Source], encoding: str | None) -> Iterator[FileDocument]:
    for source in sources:
        yield from read_documents(source, encoding)
