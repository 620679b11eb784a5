"""What the components share: checking their arguments."""

import os
import threading
from typing import cast

from haystack.document_stores.types import DocumentStore
from haystack.utils import ComponentDevice, Secret

from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.runner import BackendName, Runtime
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.finds import FINDS
from haystack_fbc.stores.faiss_store import folder_index_of

Model = str | os.PathLike[str]
Device = ComponentDevice | str | None

HUB_TOKEN = Secret.from_env_var(["HF_API_TOKEN", "HF_TOKEN"], strict=False)
LOADING = threading.RLock()
"""Held while a model loads, because Haystack may call ``warm_up`` from several threads at once."""


def make_runtime(backend: BackendName | None, device: Device, batch_size: int = 16) -> Runtime:
    name = device.to_torch_str() if isinstance(device, ComponentDevice) else device
    return Runtime(backend=backend, device=name, batch_size=batch_size)


def keep_to_device(store: DocumentStore, runtime: Runtime) -> None:
    """Where the networks are told to stay on the CPU, the store's vector search stays there too."""
    if (runtime.device == "cpu" or runtime.backend == "openvino") and (folder := folder_index_of(store)):
        folder.keep_off_gpu()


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
