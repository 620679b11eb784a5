"""A local server that plays Elasticsearch, or OpenSearch with its k-NN plugin, in front of a plain OpenSearch.

It refuses what ``server_rules`` does, and rewrites a search by vector as an exact scan.
"""

import json
from urllib.parse import parse_qsl, urlsplit

import numpy as np

from tests.stores.engines import server_rules as rules
from tests.stores.engines.proxy import forward, listening

VERSIONS = {"opensearch": None, "elasticsearch 8": (8, 15), "elasticsearch": (9, 2)}
COSINE = """
double dot = 0; def vector = params._source.embedding;
if (vector == null) { return 0; }
for (int at = 0; at < vector.length; at++) { dot += vector[at] * params.query[at]; }
return 2 + dot;
"""


def stand_in(engine, behind=None, interfere=lambda method, path, headers, body: None, tls=None):
    """Give its URL. ``interfere`` may return a status and an answer, in place of the server behind."""
    player = Player(VERSIONS[engine], behind)

    def respond(method, path, headers, body):
        try:
            return interfere(method, path, headers, body) or player.answer(method, path, body)
        except (rules.RefusalError, AssertionError, KeyError) as error:
            return 400, {"error": {"type": "illegal_argument_exception", "reason": str(error)}}

    return listening(respond, headers={"X-Elastic-Product": "Elasticsearch"} if player.version else None, tls=tls)


class Player:
    def __init__(self, version, behind):
        self.version, self.behind = version, behind
        # What the server behind cannot hold: each index's mapping of its vectors, and which have index.knn.
        self.vectors, self.with_knn = {}, set()

    def answer(self, method, path, data):
        url = urlsplit(path)
        index, _, action = url.path.strip("/").partition("/")
        parameters = dict(parse_qsl(url.query))
        if "_bulk" in (index, action):
            data = "".join(json.dumps(line) + "\n" for line in self.bulk(map(json.loads, data.splitlines()))).encode()
        elif data:
            body = json.loads(data)
            if action == "_search":
                self.search(index, parameters, body)
                # As under knn_default_excludes.
                if index in self.with_knn and "_source" not in body:
                    body["_source"] = {"excludes": ["embedding"]}
            elif action == "_mapping":
                self.mapping(index, body)
            elif not action:
                self.create(index, body)
            data = json.dumps(body).encode()
        status, data = forward(self.behind, method, path, data)
        if status != 200 or not data:
            return status, data
        answer = json.loads(data)
        if action == "_mapping" and method == "GET" and index in self.vectors:
            answer[index]["mappings"]["properties"]["embedding"] = self.vectors[index]
        if action.startswith("_settings") and not self.version:
            self.settings(index, parameters, answer.setdefault(index, {"settings": {}}))
        for hit in answer.get("hits", {}).get("hits", []):
            if hit["_index"] in self.vectors and not rules.keeps_vectors_in_source(self.version):
                hit.get("_source", {}).pop("embedding", None)
        return status, answer

    def create(self, index, body):
        rules.check_settings(settings := body.get("settings", {}), self.version)
        if settings.pop("index.knn", None):
            self.with_knn.add(index)
        self.mapping(index, body.get("mappings", {}))

    def settings(self, index, parameters, answer):
        if index in self.with_knn:
            answer["settings"]["index.knn"] = "true"
        elif parameters.get("include_defaults") == "true":
            answer.setdefault("defaults", {})["index.knn"] = "false"

    def mapping(self, index, body):
        rules.check_mapping(body, self.version, index in self.with_knn)
        vectors = body.get("properties", {}).get("embedding", {})
        if vectors.get("type") in ("dense_vector", "knn_vector"):
            if self.version:
                # As in the mode vectordb_document.
                vectors.setdefault("element_type", "bfloat16")
                vectors.setdefault("index_options", rules.default_graph(vectors["dims"], self.version))
            self.vectors[index] = vectors
            body["properties"]["embedding"] = {"type": "float", "index": False, "doc_values": False}

    def search(self, index, parameters, body):
        rules.check_search(parameters, body, self.version, self.vectors.get(index, {}))
        if self.version and (search := body.pop("knn", None)):
            body["query"], body["size"] = scan(search["query_vector"], search["filter"]), min(body["size"], search["k"])
        elif not self.version and (search := body.get("query", {}).get("knn", {}).get("embedding")):
            body["query"], body["size"] = scan(search["vector"], search["filter"]), min(body["size"], search["k"])

    def bulk(self, lines):
        for action in lines:
            rules.check_action(action)
            yield action
            if "index" in action:
                source, vectors = next(lines), self.vectors.get(action["index"]["_index"])
                if vectors and "embedding" in source:
                    source["embedding"] = self.stored(source["embedding"], vectors)
                yield source

    def stored(self, vector, vectors):
        try:
            rules.check_vector(vector, vectors)
        except rules.RefusalError as error:
            # Words are no number, so the server behind rejects this document alone, and quotes them.
            return str(error)
        if vectors.get("element_type") == "bfloat16":
            return (np.asarray(vector, np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32).tolist()
        if rules.keeps_vectors_in_source(self.version):
            return vector
        # DenseVectorFieldMapper.java keeps single precision, and stores a direction and a length unless that is 1.
        single = np.asarray(vector, np.float32)
        if abs(single @ single - 1) > 1e-3:
            length = np.sqrt(single @ single)
            single = single / length * length
        return [float(str(each)) for each in single]


def scan(vector, allowed):
    script = {"source": COSINE, "params": {"query": vector}}
    return {"script_score": {"query": {"bool": {"filter": [allowed]}}, "script": script}}
