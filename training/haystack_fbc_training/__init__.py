"""Training checkpoints for haystack-fbc."""
