"""Four benchmarks: ``accuracy``, ``left_out``, ``speed`` and ``scale``. Run them with ``python -m``."""
