"""The index in a folder, in SQLite and FAISS."""
