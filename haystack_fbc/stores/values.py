"""Converting the values in ``meta`` to the JSON that an index stores."""

import json
from datetime import date
from pathlib import PurePath

import numpy as np


def to_json(value: object) -> str:
    return json.dumps(value, default=_plain, separators=(",", ":"))


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"its meta holds a {type(value).__name__}, which JSON cannot.")
