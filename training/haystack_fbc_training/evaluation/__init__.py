"""Measuring checkpoints, and reporting on them."""
