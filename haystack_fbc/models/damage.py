"""Error messages for model files that fail to download or cannot be read. Each says what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import safe_open

from haystack_fbc.errors import ModelError
from haystack_fbc.presets import SHIPPED_CHECKPOINTS


@contextmanager
def downloading(problem: str) -> Iterator[None]:
    try:
        yield
    # The hub's client passes on the errors of its transports, which share no base class.
    except Exception as error:
        raise ModelError(
            f"{problem}: {' '.join(str(error).split()).rstrip('.')}. "
            "Check the name, the connection to the hub and the free disk space, and run again."
        ) from error


@contextmanager
def reading(file: Path) -> Iterator[None]:
    try:
        yield
    # The tokenizers library raises a bare Exception.
    except Exception as error:
        raise ModelError(f"{file} is damaged: {str(error).rstrip('.')}. {how_to_restore(file.parent)}") from error


def check_weights(file: Path) -> None:
    """Refuse a safetensors file that is not as long as its header says."""
    with reading(file):
        safe_open(file, "numpy")


def how_to_restore(folder: Path) -> str:
    # The hub's cache links each snapshot to blobs, so deleting the snapshot alone would bring the damage back.
    if folder.parent.name == "snapshots":
        return f"Delete {folder.parents[1]}, and the next run downloads it again."
    if folder.parent == SHIPPED_CHECKPOINTS.resolve():
        return "Install haystack-fbc again."
    return f"Restore {folder} from where it came from."
