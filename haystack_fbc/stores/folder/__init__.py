"""The index in a folder, in SQLite and FAISS."""

from haystack_fbc.support.importing import allow_two_copies

# Only this package imports FAISS.
allow_two_copies()
