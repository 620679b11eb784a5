"""A local server that plays Elasticsearch, or OpenSearch with its k-NN plugin, in front of a plain OpenSearch.

It checks the parts that are particular to each against their documented rules, and rewrites them as an exact scan.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

COSINE = """
double dot = 0; def vector = params._source.embedding;
if (vector == null) { return 0; }
for (int at = 0; at < vector.length; at++) { dot += vector[at] * params.query[at]; }
return 2 + dot;
"""


@contextmanager
def stand_in(engine, behind=None, interfere=lambda method, path, headers, body: None):
    """Give its URL. ``interfere`` may return a status and an answer, in place of the server behind."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, answer = interfere(self.command, self.path, self.headers, body) or self.forward(body)
            data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
            self.send_response(status)
            if engine == "elasticsearch":
                self.send_header("X-Elastic-Product", "Elasticsearch")
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else data)

        def forward(self, body):
            if body and "_bulk" not in self.path:
                try:
                    body = json.dumps(rewritten(json.loads(body), engine)).encode()
                except (AssertionError, KeyError) as error:
                    return 400, {"error": {"type": "stand_in_exception", "reason": repr(error)}}
            headers = {"Content-Type": "application/json"}
            answer = urllib3.request(self.command, behind + self.path, body=body or None, headers=headers, timeout=120)
            return answer.status, answer.data

        do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = answer

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def rewritten(body, engine):
    has_plugin = body.get("settings", {}).pop("index.knn", None)
    assert not has_plugin or engine == "opensearch"
    if mapping := body.get("properties", {}).get("embedding"):
        if engine == "elasticsearch":
            assert mapping == {"type": "dense_vector", "dims": mapping["dims"], "index": True, "similarity": "cosine"}
            assert mapping["dims"] <= 4096
        else:
            assert (mapping["type"], mapping["method"]["engine"]) == ("knn_vector", "lucene")
            assert mapping["dimension"] <= 16_000
        body["properties"]["embedding"] = {"type": "float", "index": False, "doc_values": False}
    if search := body.pop("knn", None):
        assert engine == "elasticsearch"
        assert search.keys() == {"field", "query_vector", "k", "num_candidates", "filter"}
        assert body["size"] <= search["k"] <= search["num_candidates"] <= 10_000
        body["query"] = scan(search["query_vector"], search["filter"])
    elif search := body.get("query", {}).get("knn", {}).get("embedding"):
        assert engine == "opensearch"
        assert search.keys() == {"vector", "k", "filter"}
        assert body["size"] <= search["k"] <= 10_000
        body["query"] = scan(search["vector"], search["filter"])
    return body


def scan(vector, allowed):
    script = {"source": COSINE, "params": {"query": vector}}
    return {"script_score": {"query": {"bool": {"filter": allowed}}, "script": script}}
