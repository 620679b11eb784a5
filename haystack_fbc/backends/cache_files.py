"""Files in our cache. Each is a ZIP archive, whose checksums show damage that OpenVINO might load or crash on."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile, ZipFile


def read_parts(file: Path) -> dict[str, bytes]:
    """Return the parts by name, or none if the file is absent or damaged."""
    try:
        with ZipFile(file) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    except (BadZipFile, EOFError, OSError, ValueError):
        return {}


def write_parts(file: Path, parts: Mapping[str, bytes]) -> None:
    """Other processes see the old file or the whole new one."""
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        with ZipFile(draft := Path(scratch, "draft"), "w") as archive:
            for name, content in parts.items():
                archive.writestr(name, content)
        draft.replace(file)
