"""Opening a user's file within the size limits, with errors that name the file."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from haystack_fbc.errors import FBCError, InputError
from haystack_fbc.support import limits

_OPENED: ContextVar[set[Path]] = ContextVar("opened")


class _BoundedGzip(gzip.GzipFile):
    def read1(self, size: int = -1) -> bytes:
        limits.check_expansion(self.tell(), self.myfileobj.tell() if self.myfileobj else 0, self.name)
        return super().read1(size)

    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size >= 0:
            return super().read(size)
        return b"".join(iter(lambda: self.read1(1 << 20), b""))


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def files_opened() -> Iterator[set[Path]]:
    """Collect every file that the block reads, with those that a draft includes or a library attaches."""
    token = _OPENED.set(paths := set[Path]())
    try:
        yield paths
    finally:
        _OPENED.reset(token)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    _OPENED.get(set()).add(path)
    try:
        with _BoundedGzip(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file  # type: ignore[misc]
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut short, or is not gzipped: {error}.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    try:
        with open_bytes(path) as file:
            yield io.TextIOWrapper(file, encoding or "utf-8-sig", newline="")
    except UnicodeError as error:
        raise wrong_encoding(path, encoding) from error


def wrong_encoding(place: object, encoding: str | None) -> InputError:
    return InputError(f"{place} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding.")


def read_text(path: Path, encoding: str | None) -> str:
    """Return the text of a file that is one document, with its line ends normalised."""
    with open_text(path, encoding) as file:
        text = file.read(limits.DOCUMENT_CHARACTERS + 1)
    limits.check_length(len(text), path)
    if "\0" in text:
        raise wrong_encoding(path, encoding)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def bounded_lines(text: IO[str], path: Path) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(limits.ROW_CHARACTERS + 1), ""), start=1):
        limits.check_length(len(line), f"{path}, line {number}", limits.ROW_CHARACTERS)
        yield line


@contextmanager
def open_packed(path: Path, kind: str) -> Iterator[IO[bytes]]:
    """Open a PDF or an Office file. Their libraries raise errors of every class for a damaged one."""
    with open_bytes(path) as opened:
        # The libraries jump about in a file, and gzip would start again for each jump back.
        file = io.BytesIO(opened.read()) if isinstance(opened, gzip.GzipFile) else opened
        try:
            if zipfile.is_zipfile(file):
                members = zipfile.ZipFile(file).infolist()
                limits.check_expansion(sum(each.file_size for each in members), path.stat().st_size, path)
            file.seek(0)
            yield file
        except FBCError:
            raise
        except Exception as error:
            raise InputError(f"{path} is damaged, locked with a password, or no {kind} file: {error}") from error
