"""Elasticsearch and OpenSearch, through Haystack's own stores."""
