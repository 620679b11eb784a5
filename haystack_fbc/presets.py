"""The presets: each is a shipped checkpoint with pipelines of the same name."""

from pathlib import Path
from typing import Literal

PRESETS = ("news", "citations", "news-zh", "news-multilingual")
DEFAULT_PRESET = "news"
SHIPPED_CHECKPOINTS = Path(__file__).parent / "checkpoints"

FindName = Literal["same-subject", "same-event", "same-story", "same-issue", "to-cite", "similar"]
"""What a query can look for. ``ranking/finds.py`` describes each."""

LIKELY, POSSIBLE = 0.5, 0.1
"""The scores from which a result is probably, and possibly, related."""
