"""Reading users' files as documents and changes."""
