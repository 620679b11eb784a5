"""The presets: each is a shipped checkpoint with pipelines of the same name."""

from pathlib import Path
from typing import Literal

PRESETS = ("news", "citations", "news-zh")
DEFAULT_PRESET = "news"
SHIPPED_CHECKPOINTS = Path(__file__).parent / "checkpoints"

FindName = Literal["same-event", "same-story", "to-cite"]
"""What a query can look for. ``ranking/finds.py`` describes each."""
