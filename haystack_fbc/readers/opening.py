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


def suffix_of(path: Path) -> str:
    """Return a file's suffix in lower case, without ``.gz``."""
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
    """Open a file, and unpack it if its name ends in ``.gz``."""
    _OPENED.get(set()).add(path)
    try:
        with gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if isinstance(file, gzip.GzipFile):
                _check_expansion(file, path)
            yield file  # type: ignore[misc]
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut short, or is not gzipped: {error}.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def _check_expansion(file: gzip.GzipFile, path: Path) -> None:
    """Refuse a gzip bomb, by unpacking the file once before it is read, which is far quicker than reading it."""
    packed = path.stat().st_size
    while file.read(1 << 20):
        limits.check_expansion(file.tell(), packed, path)
    file.rewind()


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    try:
        with open_bytes(path) as file:
            yield io.TextIOWrapper(file, encoding or "utf-8-sig", newline="")
    except UnicodeError as error:
        raise wrong_encoding(path, encoding) from error


def wrong_encoding(location: object, encoding: str | None) -> InputError:
    return InputError(f"{location} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding.")


def read_text(path: Path, encoding: str | None) -> str:
    """Return the text of a file that is one document, with its line ends normalised."""
    with open_text(path, encoding) as file:
        text = file.read(limits.DOCUMENT_CHARACTERS + 1)
    limits.check_length(len(text), path)
    if "\0" in text:
        raise wrong_encoding(path, encoding)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def bounded_lines(text: IO[str], path: Path) -> Iterator[str]:
    """Yield a file's lines, and refuse one that is over the limit before it fills the memory."""
    for number, line in enumerate(iter(lambda: text.readline(limits.ROW_CHARACTERS + 1), ""), start=1):
        # Naming the place costs more than reading a short line.
        if len(line) > limits.ROW_CHARACTERS:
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
                limits.check_expansion(sum(member.file_size for member in members), path.stat().st_size, path)
            file.seek(0)
            yield file
        except FBCError:
            raise
        except Exception as error:
            raise InputError(f"{path} is damaged, locked with a password, or no {kind} file: {error}") from error
