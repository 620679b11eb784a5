"""The shipped checkpoints, one a folder."""
