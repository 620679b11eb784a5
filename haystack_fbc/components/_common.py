"""What the components share: checking their arguments."""

import logging
import os
import threading
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, cast

from haystack.document_stores.types import DocumentStore
from haystack.utils import ComponentDevice, Secret

from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.runner import BackendName, Runtime
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.finds import FINDS
from haystack_fbc.stores.faiss_store import folder_index_of

logger = logging.getLogger(__name__)

Model = str | os.PathLike[str]
Device = ComponentDevice | str | None

HUB_TOKEN = Secret.from_env_var(["HF_API_TOKEN", "HF_TOKEN"], strict=False)
LOADING = threading.RLock()
"""Held while a model loads, because Haystack may call ``warm_up`` from several threads at once."""


class FieldCheck:
    """Warns once of each field that an argument names, and that no document of a list has. It may be misspelt."""

    def __init__(self, meta_fields: Mapping[str, str] | None, group_by: str | None = None) -> None:
        self._arguments = dict.fromkeys((meta_fields or {}).values(), "meta_fields")
        if group_by:
            self._arguments[group_by] = "group_by"

    def __call__(self, metas: Sequence[Mapping[str, Any]]) -> None:
        for name in list(self._arguments):
            if metas and not any(name in meta for meta in metas) and (argument := self._arguments.pop(name, None)):
                nearest = get_close_matches(name, {str(key) for meta in metas for key in meta}, n=1)
                advice = f" Did you mean {nearest[0]!r}?" if nearest else ""
                logger.warning("Warning: %s names %r, which no document has in its meta.%s", argument, name, advice)


def ends_a_pipeline(component: Any) -> bool:
    """Whether the component's documents are a pipeline's results, and so need nothing for a next ranker."""
    is_in_a_pipeline = component.__haystack_added_to_pipeline__ is not None
    return is_in_a_pipeline and not component.__haystack_output__.documents.receivers


def make_runtime(backend: BackendName | None, device: Device, batch_size: int = 16) -> Runtime:
    name = device.to_torch_str() if isinstance(device, ComponentDevice) else device
    return Runtime(backend=backend, device=name, batch_size=batch_size)


def keep_to_device(store: DocumentStore, runtime: Runtime) -> None:
    """Where the networks are told to stay on the CPU, the store's vector search stays there too."""
    if (runtime.device == "cpu" or runtime.backend == "openvino") and (folder := folder_index_of(store)):
        folder.may_use_gpu = False


def resolve_token(token: Secret | None) -> str | None:
    return token.resolve_value() if token else None


def at_least_one(name: str, value: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return value


def known_find(name: str | None) -> FindName | None:
    if name is not None and name not in FINDS:
        raise InputError(f"find must be one of {', '.join(FINDS)}, not {name!r}.")
    return cast(FindName | None, name)
