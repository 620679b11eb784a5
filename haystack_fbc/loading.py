"""Loading a pipeline from YAML, and pointing it at an index."""

import inspect
import os
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from haystack import Pipeline
from haystack.core.errors import DeserializationError
from haystack.core.serialization import DeserializationCallbacks
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.document_stores.types import DocumentStore

from haystack_fbc.components.engine_writer import EngineWriter
from haystack_fbc.components.fbc_ranker import FBCRanker
from haystack_fbc.components.hayhooks_request import HayhooksRequest
from haystack_fbc.components.key_sentence_extractor import KeySentenceExtractor
from haystack_fbc.components.light_embedder import LightEmbedder
from haystack_fbc.components.light_ranker import LightRanker
from haystack_fbc.components.query_preparer import QueryPreparer
from haystack_fbc.errors import FBCError, InputError
from haystack_fbc.readers.opening import open_text
from haystack_fbc.stores.engines.connection import engine_of
from haystack_fbc.stores.faiss_store import folder_index_of
from haystack_fbc.stores.opening import as_index, checkpoint_of, digest_settings, open_store
from haystack_fbc.stores.provenance import Provenance


def load_pipeline(
    name: str | os.PathLike[str],
    *,
    index: str | os.PathLike[str] | DocumentStore | None = None,
    model: str | os.PathLike[str] | None = None,
    entities: str | None = None,
    meta_fields: dict[str, str] | None = None,
    index_fields: dict[str, str] | None = None,
    fast: bool = False,
    plain_results: bool = False,
    unpublished: bool = False,
) -> Pipeline:
    """Load a shipped pipeline or your own YAML file, and return it as a plain Haystack ``Pipeline``.

    :param name: A YAML file's path, or a shipped pipeline's name. Each preset, such as ``news`` or ``citations``,
        has three: its name alone, and its name followed by ``-indexing`` or ``-match``. The other files in
        ``pipelines`` load by name too.
    :param index: An index's folder or URL, or a document store. It replaces every store that the YAML names.
    :param model: The checkpoint for all of our components. The default is the one that the index was built with, or
        else the one that the YAML names.
    :param entities: The entity recogniser for the extractor and the rankers: ``rules`` or a spaCy model's name. The
        default is the one that the index was built with.
    :param meta_fields: Your names for ``title``, ``date``, ``keywords`` and ``references`` in ``meta``.
    :param index_fields: For a search engine's index that we did not build, the fields that hold the ``title``, ``body``
        and ``date``.
    :param fast: Replace ``FBCRanker`` with a ``LightRanker``, which keeps its name in the pipeline.
    :param plain_results: Make the last ranker return its documents without their vectors and digests.
    :param unpublished: Make the components that query the index find what is hidden or restricted too.

    ```python
    load_pipeline("news", index="archive/").run({"query": article})["ranker"]["documents"]
    ```
    """
    definition = _read(os.fspath(name))
    # Haystack dumps components sorted, and connections in the order of their senders. This keeps dumps stable.
    parts = sorted(definition["components"].items())
    definition["components"] = {name: part for name, part in parts if part.get("type") != _path_of(HayhooksRequest)}
    if fast:
        _end_at_light_ranker(definition)
    store = open_store(index) if isinstance(index, str | os.PathLike) else index
    built = _provenance(store)
    if engine_of(store):
        _use_engine_writer(definition)
    checkpoint = checkpoint_of(built, None if model is None else os.fspath(model))

    def adapt(part: str, kind: type, parameters: dict[str, Any]) -> None:
        if store is not None and "document_store" in parameters:
            parameters["document_store"] = _store_for(part, kind, parameters["document_store"], store)
        if kind is KeySentenceExtractor and (built.digest or checkpoint):
            parameters |= digest_settings(built, checkpoint).model_dump(exclude_none=True)
        if kind.__module__.startswith("haystack_fbc."):
            given = {
                "model": checkpoint,
                "entities": entities,
                "meta_fields": meta_fields,
                "index_fields": index_fields,
                "plain_results": plain_results,
                "unpublished": unpublished,
            }
            accepted = inspect.signature(kind.__init__).parameters  # type: ignore[misc]
            parameters |= {key: value for key, value in given.items() if value and key in accepted}

    try:
        return Pipeline.from_dict(definition, callbacks=DeserializationCallbacks(component_pre_init=adapt))
    except DeserializationError as error:
        # Haystack buries our message under a dump of the component.
        if isinstance(error.__cause__, FBCError):
            raise error.__cause__ from None
        raise


def _provenance(store: DocumentStore | None) -> Provenance:
    if store is not None and engine_of(store):
        with closing(as_index(store)) as index:
            return index.provenance()
    return folder.provenance() if (folder := folder_index_of(store)) else Provenance()


def _use_engine_writer(definition: dict[str, Any]) -> None:
    """Replace ``DocumentWriter`` with ``EngineWriter``, since the former's mapping cannot hold a digest."""
    if any(each.get("type") == _path_of(LightEmbedder) for each in definition["components"].values()):
        for each in definition["components"].values():
            if each.get("type") == "haystack.components.writers.document_writer.DocumentWriter":
                store = each["init_parameters"]["document_store"]
                each.update(type=_path_of(EngineWriter), init_parameters={"document_store": store})


def _path_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _store_for(part: str, kind: type, named: object, store: DocumentStore) -> DocumentStore | None:
    """Return what a component gets in place of the store that the YAML ``named``, and raise if that does not fit."""
    is_ours = engine_of(store) or folder_index_of(store) is not None
    if (kind is QueryPreparer and named is None) or (kind is LightEmbedder and not is_ours):
        return None
    wanted = inspect.signature(kind.__init__).parameters["document_store"].annotation  # type: ignore[misc]
    if wanted is InMemoryDocumentStore and not isinstance(store, wanted):
        raise InputError(f"The pipeline's {part} needs {wanted.__name__} as its index, not {type(store).__name__}.")
    return store


def _read(name: str) -> dict[str, Any]:
    shipped = {path.stem: path for path in Path(str(files("haystack_fbc.pipelines"))).glob("*.yaml")}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"{name} is no file, and no shipped pipeline ({', '.join(sorted(shipped))}).")
    with open_text(path) as text:
        try:
            definition = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(definition, dict) or not isinstance(definition.get("components"), dict):
        raise InputError(f"{path} is not a pipeline: it has no components.")
    return definition


def _end_at_light_ranker(definition: dict[str, Any]) -> None:
    """Make each FBCRanker a LightRanker, and take out any LightRanker that fed it."""
    components, connections = definition["components"], definition.get("connections", [])
    light, full = _path_of(LightRanker), _path_of(FBCRanker)
    for name in [name for name, component in components.items() if component.get("type") == full]:
        components[name]["type"] = light
        feed = next((link for link in connections if link["receiver"] == f"{name}.documents"), None)
        if feed and components[before := feed["sender"].split(".")[0]].get("type") == light:
            del components[before]
            for link in connections:
                if link["receiver"] == f"{before}.documents":
                    link["receiver"] = f"{name}.documents"
            connections[:] = [
                link for link in connections if before not in {end.split(".")[0] for end in link.values()}
            ]
