"""Training a checkpoint on candidate lists."""
