"""The presets: each is a shipped checkpoint with pipelines of the same name."""

from pathlib import Path

PRESETS = ("news", "citations", "news-zh")
DEFAULT_PRESET = "news"
SHIPPED_CHECKPOINTS = Path(__file__).parent / "checkpoints"
