"""Results as a reader or a program gets them."""
