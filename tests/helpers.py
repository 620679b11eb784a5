import gc
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from haystack_fbc.stores.interface import SearchQuery
from haystack_fbc.text.fields import MetaFields

ROOT = Path(__file__).parents[1]
COMMAND = Path(sys.executable).with_name("haystack-fbc")
NOBODY = 65_534


def write_rows(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def related(command, archive, *arguments):
    code, output, _ = command("related", "--index", archive, "--json", *arguments)
    assert code == 0
    return [json.loads(line) for line in output.splitlines()]


def found(answer):
    return [each["id"] for each in answer["related"]]


def stored(command, index):
    """Every document as ``export`` gives it, by id."""
    code, output, _ = command("export", "--index", index)
    assert code == 0
    return {row["id"]: row for row in map(json.loads, output.splitlines())}


def searched(index, vector, terms, count, filters=None):
    """The ids that an index finds by a vector, and those that it finds by terms."""
    with index.read_transaction():
        lists = index.search(SearchQuery(vector, terms)).by_text(count, filters)
        return tuple(list(index.batch(rows, MetaFields()).ids) for rows in lists)


def reachable_from(value):
    """Every object that a debugger or an error reporter would reach."""
    seen, waiting = set(), [value]
    while waiting:
        if id(value := waiting.pop()) not in seen and not callable(value):
            seen.add(id(value))
            waiting += gc.get_referents(value)
            yield value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


@contextmanager
def running(arguments, port, log, *, probe="/health", **options):
    """Start a server, and give a client for it once it answers."""
    with (
        log.open("w") as file,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as client,
    ):
        server = subprocess.Popen(list(map(str, arguments)), stdout=file, stderr=file, **options)
        try:
            while True:
                assert server.poll() is None, log.read_text()
                try:
                    client.get(probe)
                    break
                except httpx.ConnectError:
                    time.sleep(0.1)
            yield client
        finally:
            server.terminate()
            server.wait()


def serving(index, log, *arguments, **options):
    port = free_port()
    return running([COMMAND, "serve", "--index", index, "--port", port, *arguments], port, log, **options)


def printed_address(log):
    """The address that ``serve`` printed, with its token."""
    return re.search(r"Serving .* at (\S+)", log.read_text())[1]


@contextmanager
def unable_to_write(folder):
    """Root may write anything, so it becomes another user."""
    if os.getuid() == 0:
        os.setresuid(NOBODY, NOBODY, 0)
    else:
        folder.chmod(0o555)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0) if os.getuid() == NOBODY else folder.chmod(0o755)
