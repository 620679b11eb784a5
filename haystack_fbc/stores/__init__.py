"""The embedded document store."""

from haystack_fbc.openmp import allow_two_copies

# Only this package imports FAISS.
allow_two_copies()
