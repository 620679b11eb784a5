"""The shipped lists of variants."""
