"""Find the documents that belong with a whole document, and show why.

The names below, and the modules that define them, are the public surface. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from haystack_fbc.components.archive_toolset import ArchiveToolset
    from haystack_fbc.components.engine_writer import EngineWriter
    from haystack_fbc.components.fbc_ranker import FBCRanker
    from haystack_fbc.components.key_sentence_extractor import KeySentenceExtractor
    from haystack_fbc.components.light_embedder import LightEmbedder
    from haystack_fbc.components.light_ranker import LightRanker
    from haystack_fbc.components.query_preparer import QueryPreparer
    from haystack_fbc.components.query_shortener import QueryShortener
    from haystack_fbc.components.related_retriever import RelatedRetriever
    from haystack_fbc.components.story_grouper import StoryGrouper
    from haystack_fbc.errors import FBCError
    from haystack_fbc.loading import load_pipeline
    from haystack_fbc.stores.faiss_store import FaissStore

__version__: str

__all__ = [
    "ArchiveToolset",
    "EngineWriter",
    "FBCError",
    "FBCRanker",
    "FaissStore",
    "KeySentenceExtractor",
    "LightEmbedder",
    "LightRanker",
    "QueryPreparer",
    "QueryShortener",
    "RelatedRetriever",
    "StoryGrouper",
    "load_pipeline",
]

# Haystack imports torch, which takes seconds, so nothing is imported until it is used.
_MODULES = {
    "ArchiveToolset": "components.archive_toolset",
    "EngineWriter": "components.engine_writer",
    "FBCError": "errors",
    "FBCRanker": "components.fbc_ranker",
    "FaissStore": "stores.faiss_store",
    "KeySentenceExtractor": "components.key_sentence_extractor",
    "LightEmbedder": "components.light_embedder",
    "LightRanker": "components.light_ranker",
    "QueryPreparer": "components.query_preparer",
    "QueryShortener": "components.query_shortener",
    "RelatedRetriever": "components.related_retriever",
    "StoryGrouper": "components.story_grouper",
    "load_pipeline": "loading",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version("haystack-fbc")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__, "__version__"]
