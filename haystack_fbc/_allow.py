"""Importing this lets Haystack load YAML that names our components and store, and nothing else of ours."""

from haystack.core.serialization_security import allow_deserialization_module

allow_deserialization_module("haystack_fbc.components")
allow_deserialization_module("haystack_fbc.stores.faiss_store")
# A breakpoint's snapshot names the class of a shortlist's rows.
allow_deserialization_module("haystack_fbc.conversion")
