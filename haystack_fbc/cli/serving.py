"""The ``serve`` subcommand. It starts listening only after it has answered a trial query."""

import ipaddress
import logging
import os
import socket
import sys
from collections.abc import Sequence
from contextlib import closing

from haystack_fbc.cli.querying import tell_about
from haystack_fbc.cli.running import import_haystack, tell
from haystack_fbc.cli.upkeep import require_if_folder
from haystack_fbc.engines.urls import is_url
from haystack_fbc.errors import InputError
from haystack_fbc.importing import import_extra
from haystack_fbc.querying.requests import Scope

KEY_VARIABLE = "HAYSTACK_FBC_API_KEY"


def serve_index(
    scope: Scope,
    *,
    host: str,
    port: int,
    origins: Sequence[str],
    hosts: Sequence[str],
    public_fields: Sequence[str] | None,
) -> None:
    if scope.index_fields and not is_url(scope.index):
        raise InputError("--title-field, --body-field and --date-field name the fields of a search engine's index.")
    if (key := os.environ.get(KEY_VARIABLE)) is not None and not (key := key.strip()):
        raise InputError(f"{KEY_VARIABLE} is empty. Give it a key, or unset it to require none.")
    require_if_folder(scope.index)
    is_local = _try_listening(host, port)
    import_haystack()
    hayhooks = import_extra("hayhooks", "serve", "The service")
    from haystack_fbc.service.answerer import Answerer
    from haystack_fbc.service.app import create_app
    from haystack_fbc.service.public_fields import PublicFields

    answerer = Answerer(scope, PublicFields(public_fields))
    tell_about(answerer.searcher)
    names = {name.lower() for name in (*hosts, host, "localhost", "127.0.0.1", "::1")}
    app = create_app(answerer, key=key, origins=origins, hosts=names if is_local or hosts else None)
    if not (is_local or key):
        tell(f"Warning: whoever can reach {host} can read the whole index. Set {KEY_VARIABLE}.")
    if public_fields is None and (origins or hosts or not is_local):
        tell("Warning: callers can read and filter on every stored field. Name the public ones with --public-fields.")
    tell(f"Serving {scope.index} at http://{f'[{host}]' if ':' in host else host}:{port}/")
    # The page's URLs hold words from titles, which must stay out of the log.
    logging.getLogger("uvicorn.access").disabled = True
    # A query gives way hundreds of times, and each time waits this long for a thread that reads a large text.
    sys.setswitchinterval(0.0005)
    with closing(answerer.searcher):
        hayhooks.run_app(app, host=host, port=port)


def _try_listening(host: str, port: int) -> bool:
    """Check that we can listen on the address, before the models load. Return whether it is a loopback address."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port.") from error
    return ipaddress.ip_address(address[0]).is_loopback
