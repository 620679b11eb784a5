"""The presets: each is a shipped checkpoint with pipelines of the same name."""

from pathlib import Path

PRESETS = ("news", "citations", "news-zh")
DEFAULT_PRESET = "news"
SHIPPED_CHECKPOINTS = Path(__file__).parent / "checkpoints"


def preset_for(model: str | None) -> str:
    """Return whose pipelines run a checkpoint. One that is not shipped brings its own settings to the default's."""
    return model if model and model in PRESETS else DEFAULT_PRESET
