"""The networks, their inputs, and checkpoints. Imports no Haystack."""
