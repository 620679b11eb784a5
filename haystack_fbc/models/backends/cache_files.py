"""Files in our cache. Each ends in a checksum, which shows damage that OpenVINO might load or crash on."""

import tempfile
import zlib
from pathlib import Path

import numpy as np

_CHECKSUM_BYTES = 4


def read_checked(file: Path) -> np.ndarray | None:
    """Return the file's bytes, or ``None`` if it is absent or damaged. Mapping them is quicker than a copy."""
    try:
        mapped = np.memmap(file, np.uint8, "c")
    except (OSError, ValueError):
        return None
    content = mapped[:-_CHECKSUM_BYTES]
    return content if _checksum(content.data) == mapped[-_CHECKSUM_BYTES:].tobytes() else None


def write_checked(file: Path, content: bytes) -> None:
    """Other processes see the old file or the whole new one."""
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        (draft := Path(scratch, "draft")).write_bytes(content + _checksum(content))
        draft.replace(file)


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
