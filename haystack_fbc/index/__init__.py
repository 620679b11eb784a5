"""The interface that folder and server indexes share, and the first stage, which searches them for candidates."""
