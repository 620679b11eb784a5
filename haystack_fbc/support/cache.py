"""The cache folder. Its files take time to make, but are safe to delete."""

import os
from pathlib import Path

from platformdirs import user_cache_path

CACHE_VARIABLE = "HAYSTACK_FBC_CACHE"


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("haystack-fbc"))
