"""TLS with a private authority, and logins, through a proxy in front of the real OpenSearch."""

import base64
import ssl
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
import trustme
from haystack import Document, Pipeline

from haystack_fbc import EngineWriter, FBCError
from haystack_fbc.stores.engines.connection import store_at
from tests.helpers import ROOT, found, related
from tests.stores.engines.proxy import forward, listening
from tests.stores.engines.stand_in import stand_in

pytestmark = pytest.mark.slow

ENGINES = ("opensearch", "elasticsearch")
SECRET = "s3cr3t-value"
LOGINS = {
    "opensearch": f"Basic {base64.b64encode(f'desk:{SECRET}'.encode()).decode()}",
    "elasticsearch": f"ApiKey {SECRET}",
}
AUTHORITY = trustme.CA()


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    for variable in ("HAYSTACK_FBC_CA_FILE", "SSL_CERT_FILE"):
        monkeypatch.delenv(variable, raising=False)
    for variable, value in (
        ("OPENSEARCH_USERNAME", "desk"),
        ("OPENSEARCH_PASSWORD", SECRET),
        ("ELASTIC_API_KEY", SECRET),
    ):
        monkeypatch.setenv(variable, value)


@pytest.fixture
def ca_file(tmp_path):
    AUTHORITY.cert_pem.write_to_path(path := tmp_path / "ca.pem")
    return str(path)


@pytest.fixture
def guarded(opensearch, plain_url):
    """Start a proxy that wants a login. Give its URL, and a list of the logins that reach it."""

    @contextmanager
    def start(kind, host="127.0.0.1", **validity):
        context, logins = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
        AUTHORITY.issue_cert(host, **validity).configure_cert(context)

        def guard(method, path, headers, body):
            logins.append(headers.get("Authorization"))
            return None if logins[-1] == LOGINS[kind] else (401, b"Unauthorized" if kind == "opensearch" else {})

        def respond(method, path, headers, body):
            return guard(method, path, headers, body) or forward(opensearch, method, path, body)

        is_real = kind == "opensearch"
        with listening(respond, tls=context) if is_real else stand_in(kind, opensearch, guard, context) as server:
            yield server, logins

    return start


def store_in_yaml(kind, server, name, verify=""):
    """The first release's YAML says nothing of certificates."""
    text = (ROOT / "pipelines" / f"news-{kind}-indexing.yaml").read_text().replace("verify_certs: true", verify)
    text = text.replace("http://localhost:9200", server).replace("index: articles", f"index: {name}")
    return Pipeline.loads(text).get_component("writer").document_store


def write(store):
    return EngineWriter(store).run([Document(id="a", content="x")])["documents_written"]


def test_the_commands_work_with_a_private_authority_and_a_login(
    command, guarded, name, ca_file, examples_file, monkeypatch
):
    monkeypatch.setenv("HAYSTACK_FBC_CA_FILE", ca_file)
    with guarded("opensearch") as (server, logins):
        url = f"{server}/{name}"
        assert command("index", examples_file, "--index", url, "--entities", "rules")[1].startswith("30 added")
        assert found(related(command, url, "--id", "cup-final", "--fast")[0])[0] == "cup-parade"
        assert command("export", "--index", url)[1].count("\n") == 30
    assert set(logins) == {None, LOGINS["opensearch"]}


@pytest.mark.parametrize("variable", ["HAYSTACK_FBC_CA_FILE", "SSL_CERT_FILE"])
@pytest.mark.parametrize("kind", ENGINES)
def test_either_variable_serves_urls_and_yaml(guarded, name, ca_file, monkeypatch, kind, variable):
    monkeypatch.setenv(variable, ca_file)
    with guarded(kind) as (server, _):
        assert write(store_at(f"{server}/{name}")) == 1
        assert write(store_in_yaml(kind, server, name)) == 1


@pytest.mark.parametrize("kind", ENGINES)
def test_an_unknown_authority_is_refused_before_any_login_is_sent(guarded, name, kind):
    with guarded(kind) as (server, logins):
        for store in (
            lambda: store_at(f"{server}/{name}"),
            lambda: store_at(f"{kind}+{server}/{name}"),
            lambda: store_in_yaml(kind, server, name),
            lambda: store_in_yaml(kind, server, name, "verify_certs: null" * (kind == "opensearch")),
        ):
            with pytest.raises(FBCError, match=r"unable to get local issuer certificate.*HAYSTACK_FBC_CA_FILE"):
                write(store())
    assert logins == []


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize(
    ("certificate", "reason"),
    [({"host": "other.example"}, "mismatch"), ({"not_after": datetime(2001, 1, 1, tzinfo=UTC)}, "has expired")],
)
def test_a_bad_certificate_gets_openssls_reason(guarded, name, ca_file, monkeypatch, kind, certificate, reason):
    monkeypatch.setenv("HAYSTACK_FBC_CA_FILE", ca_file)
    with guarded(kind, **certificate) as (server, logins):
        for prefix in ("", f"{kind}+"):
            with pytest.raises(FBCError, match=f"not trusted .*{reason}"):
                write(store_at(f"{prefix}{server}/{name}"))
    assert logins == []


@pytest.mark.filterwarnings("ignore:.*(insecure|Unverified)")
def test_yaml_can_turn_the_check_off_in_so_many_words(guarded, name):
    with guarded("opensearch") as (server, _):
        assert write(store_in_yaml("opensearch", server, name, "verify_certs: false")) == 1


@pytest.mark.parametrize("kind", ENGINES)
def test_the_authority_is_checked_for_https_and_ignored_for_http(opensearch, plain_url, name, monkeypatch, kind):
    monkeypatch.setenv("HAYSTACK_FBC_CA_FILE", __file__)
    with stand_in(kind, opensearch) as server:
        assert write(store_in_yaml(kind, server, name)) == 1
        with pytest.raises(FBCError, match="HAYSTACK_FBC_CA_FILE names"):
            store_at(f"{server.replace('http', 'https')}/{name}")


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize("secret", ["wrong-value", None])
def test_a_wrong_or_missing_login_names_its_variables(command, guarded, name, ca_file, monkeypatch, kind, secret):
    monkeypatch.setenv("HAYSTACK_FBC_CA_FILE", ca_file)
    for variable in ("OPENSEARCH_USERNAME", "OPENSEARCH_PASSWORD", "ELASTIC_API_KEY"):
        if secret:
            monkeypatch.setenv(variable, secret)
        else:
            monkeypatch.delenv(variable)
    with guarded(kind) as (server, _):
        code, _, messages = command("info", "--index", f"{server}/{name}")
    assert code == 1
    assert ("OPENSEARCH_PASSWORD" if kind == "opensearch" else "ELASTIC_API_KEY") in messages
    assert "wrong-value" not in messages
