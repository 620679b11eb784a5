"""Haystack components, one a file."""

import haystack_fbc._allow  # noqa: F401
