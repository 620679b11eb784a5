"""The ``serve`` and ``mcp`` subcommands. The service starts listening only after it has answered a trial query."""

import ipaddress
import logging
import socket
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from haystack_fbc.cli.querying import warn_about_index
from haystack_fbc.cli.running import explaining_write_errors, import_haystack, refuse_overwriting, tell
from haystack_fbc.cli.upkeep import require_if_folder
from haystack_fbc.errors import InputError
from haystack_fbc.jobs.searcher import SearcherSettings
from haystack_fbc.readers.row import ReadOptions
from haystack_fbc.support.importing import import_extra


def serve_index(
    settings: SearcherSettings,
    *,
    host: str,
    port: int,
    origins: Sequence[str],
    hosts: Sequence[str],
    public_fields: Sequence[str] | None,
    reading: ReadOptions,
    access_log: Path | None,
) -> None:
    """Run the service until it is stopped.

    :param reading: How to read the rows that are posted.
    """
    refuse_overwriting(access_log, "--access-log", settings.index)
    require_if_folder(settings.index)
    is_local = _try_listening(host, port)
    import_haystack()
    hayhooks = import_extra("hayhooks", "serve", "The service")
    import_extra("prometheus_client", "serve", "The service")
    from haystack_fbc.service.answerer import Answerer
    from haystack_fbc.service.app import create_app
    from haystack_fbc.service.guard import READ_VARIABLE, Keys, OwnerToken, PublicFields
    from haystack_fbc.service.writer import Writer

    keys, opened, log = Keys.from_environment(), ExitStack(), None
    if access_log:
        with explaining_write_errors(access_log):
            log = sys.stderr if str(access_log) == "-" else opened.enter_context(access_log.open("a", encoding="utf-8"))
    answerer = Answerer(settings, PublicFields(public_fields))
    answerer.searcher.ranker.load()
    if public_fields is None:
        answerer.public = PublicFields.default(of_papers=answerer.searcher.holds_papers)
    warn_about_index(answerer.searcher)
    names = {name.lower() for name in (*hosts, host, "localhost", "127.0.0.1", "::1")}
    writing = (keys.write, opened.enter_context(closing(Writer(settings.index, reading)))) if keys.write else None
    accepted = names if is_local or hosts else None
    # A service that is set up for others has no use for a token, and its log may have many readers.
    token = OwnerToken() if is_local and public_fields is None and not (origins or hosts) else None
    app = create_app(
        answerer, key=keys.read, token=token, origins=origins, hosts=accepted, writing=writing, access_log=log
    )
    if not (is_local or keys.read):
        tell(f"Warning: whoever can reach {host} can search all that is published. Set {READ_VARIABLE}.")
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    tell(f"Serving {settings.index} at {address}{f'?token={token.value}' if token else ''}")
    if token:
        tell("The token shows every stored field. Without it, a caller gets only the public ones: see --public-fields.")
    # The page's URLs hold what editors search for, which must stay out of the log.
    logging.getLogger("uvicorn.access").disabled = True
    # A query gives way hundreds of times, and each time waits this long for a thread that reads a large text.
    sys.setswitchinterval(0.0005)
    with opened, closing(answerer.searcher):
        hayhooks.run_app(app, host=host, port=port)


def serve_tools(settings: SearcherSettings) -> None:
    require_if_folder(settings.index)
    import_haystack()
    for library in ("hayhooks", "mcp"):
        import_extra(library, "serve", "The MCP server")
    from haystack_fbc.agents.mcp_server import serve_on_standard_streams
    from haystack_fbc.agents.tools import ArchiveTools

    with closing(tools := ArchiveTools(settings)):
        serve_on_standard_streams(tools)


def _try_listening(host: str, port: int) -> bool:
    """Check that we can listen on the address, before the models load. Return whether it is a loopback address."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port.") from error
    return ipaddress.ip_address(address[0]).is_loopback
