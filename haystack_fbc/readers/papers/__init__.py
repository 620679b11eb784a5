"""Reference managers' files, and filling in what they lack."""
