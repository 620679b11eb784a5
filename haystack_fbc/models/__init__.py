"""The networks, their inputs, the signals and checkpoints. Imports no Haystack."""
