"""Measurements of the product beside its peers. Run them from the project's folder, with ``python -m``."""
