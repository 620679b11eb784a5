"""The haystack-fbc command and its views."""
