"""Short hashes that are the same in every process."""

import hashlib
import json


def fingerprint(*parts: object) -> str:
    """Return 16 hex digits that identify the JSON-serialisable ``parts``, in any process."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
