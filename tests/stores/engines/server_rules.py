"""What Elasticsearch and OpenSearch's k-NN plugin refuse, each rule with the file of theirs that states it.

The files are in elastic/elasticsearch, but for KNN*.java, LuceneHNSWMethod.java and SpaceType.java, which are in
opensearch-project/k-NN. A list of keys holds those that were looked up, so a new one fails until it is looked up too.
All else is judged by the real OpenSearch behind the stand-in.
"""

SEARCH_PARAMETERS = {"search_type", "allow_partial_search_results", "scroll", "size", "ignore_unavailable"}
LIKE_KEYS = {"fields", "like", "max_query_terms", "min_term_freq", "min_doc_freq", "minimum_should_match"}
TEMPLATE_KEYS = {"match", "unmatch", "path_match", "path_unmatch", "match_mapping_type", "match_pattern", "mapping"}


class RefusalError(Exception):
    pass


def require(holds, rule, file):
    if not holds:
        raise RefusalError(f"{rule} [{file}]")


def check_search(parameters, body, version, vectors):
    """``version`` is Elasticsearch's, or None for OpenSearch. ``vectors`` is the mapping of ``embedding``."""
    require(body.get("size", 0) <= 10_000, "size is at most 10,000", "search/30_limits.yml")
    if "scroll" in parameters:
        require(body.get("track_total_hits", True) is True, "a scroll counts all hits", "SearchRequest.java")
        require(body.get("size") != 0 and not body.get("from"), "a scroll has a size and no from", "SearchRequest.java")
    check_query(body.get("query", {}))
    if version:
        require(parameters.keys() <= SEARCH_PARAMETERS, "a parameter is not known to be read", "RestSearchAction.java")
        if version < (8, 19) and isinstance(source := body.get("_source"), dict):
            require(source.keys() <= {"includes", "excludes"}, "_source has an unknown key", "FetchSourceContext.java")
        if "knn" in body:
            require("search_type" not in parameters, "knn takes no search_type", "RestSearchAction.java")
            check_top_level_knn(body["knn"], vectors)
    elif search := body.get("query", {}).get("knn", {}).get("embedding"):
        check_plugin_query(search, vectors)


def check_top_level_knn(search, vectors):
    keys, file = {"field", "query_vector", "k", "num_candidates", "filter"}, "KnnSearchBuilder.java"
    require(search.keys() == keys, "knn has an unknown or a missing key", file)
    require(1 <= search["k"] <= search["num_candidates"] <= 10_000, "1 <= k <= num_candidates <= 10,000", file)
    require(vectors.get("index"), "knn needs an indexed dense_vector", "DenseVectorFieldMapper.java")
    check_vector(search["query_vector"], vectors)
    check_query(search["filter"])


def check_plugin_query(search, vectors):
    file = "KNNQueryBuilder.java"
    require(search.keys() == {"vector", "k", "filter"}, "knn has an unknown or a missing key", file)
    require(1 <= search["k"] <= 10_000, "1 <= k <= 10,000", file)
    require(vectors.get("method"), "knn needs a knn_vector with a method", file)
    check_vector(search["vector"], vectors)
    check_query(search["filter"])


def check_vector(vector, vectors):
    is_dense = vectors["type"] == "dense_vector"
    width = vectors["dims" if is_dense else "dimension"]
    file = "DenseVectorFieldMapper.java" if is_dense else "KNNQueryBuilder.java"
    require(len(vector) == width, "a vector has its field's width", file)
    require(any(vector), "zeros have no cosine", file if is_dense else "SpaceType.java")


def check_query(query):
    for kind, given in query.items():
        if kind == "bool":
            for parts in (given.get(name, []) for name in ("must", "should", "filter", "must_not")):
                for part in parts if isinstance(parts, list) else [parts]:
                    check_query(part)
        elif kind == "terms":
            ((field, values),) = given.items()
            require(None not in values, "terms takes no null", "TermsQueryBuilder.java")
            require(len(values) <= 65_536, "terms takes at most 65,536 values", "TermsQueryBuilder.java")
            require(field != "_id" or "" not in values, "an id is never empty", "Uid.java")
        elif kind == "ids":
            require("" not in given["values"], "an id is never empty", "Uid.java")
        elif kind == "more_like_this":
            file = "MoreLikeThisQueryBuilder.java"
            require(given.keys() <= LIKE_KEYS, "more_like_this has a key that is not known to be read", file)
            require("like" in given and given.get("fields") != [], "more_like_this needs a text and a field", file)
        elif kind == "match_bool_prefix":
            (options,) = given.values()
            require(options.keys() <= {"query", "operator"}, "an unknown key", "MatchBoolPrefixQueryBuilder.java")


def check_mapping(mapping, version, has_knn):
    require("_doc" not in mapping, "a mapping names no type", "indices.put_mapping/10_basic.yml")
    for named in mapping.get("dynamic_templates", []):
        (template,) = named.values()
        require("mapping" in template and template.keys() <= TEMPLATE_KEYS, "a bad template", "DynamicTemplate.java")
    vectors = mapping.get("properties", {}).get("embedding", {})
    if version and vectors:
        file = "DenseVectorFieldMapper.java"
        require(vectors["type"] == "dense_vector", "vectors are a dense_vector", file)
        known = {"type", "dims", "element_type", "index", "similarity", "index_options"}
        require(vectors.keys() <= known, "an unknown key", file)
        require(1 <= vectors["dims"] <= 4_096, "1 <= dims <= 4,096", file)
        require(vectors["index"] and vectors["similarity"] == "cosine", "a similarity needs an index", file)
    elif vectors.get("type") == "knn_vector":
        file = "KNNVectorFieldMapper.java"
        require(has_knn, "a method needs index.knn", file)
        method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
        require(vectors["method"] == method, "this method is not known to be supported", "LuceneHNSWMethod.java")
        require(vectors.get("dimension"), "a knn_vector needs its dimension", file)
        assert vectors["dimension"] <= 16_000
    elif vectors:
        require(not has_knn, "knn needs a knn_vector", "KNNQueryBuilder.java")


def check_settings(settings, version):
    if version:
        # Serverless takes the fewest. Of those that it lists, this is the one that concerns us.
        known = {"index.mapping.total_fields.limit"}
        require(settings.keys() <= known, "Serverless lacks this setting", "index-settings/serverless.md")


def check_action(action):
    ((kind, given),) = action.items()
    require(given.keys() <= {"_index", "_id"}, "an action has an unknown key", "BulkRequestParser.java")
    require(given["_id"], "an id is never empty", "Uid.java")
    require(kind == "delete" or len(given["_id"].encode()) <= 512, "an id is too long", "IndexRequest.java")


def default_graph(width, version):
    """From mapping-reference/dense-vector.md."""
    return {"type": "bbq_hnsw" if version >= (9, 1) and width >= 384 else "int8_hnsw"}


def keeps_vectors_in_source(version):
    """From search.vectors/240_source_synthetic_dense_vectors.yml. ``fields`` still returns them."""
    return not version or version < (9, 2)
