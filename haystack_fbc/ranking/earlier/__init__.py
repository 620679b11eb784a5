"""What only checkpoints of formats 1 and 2 need."""
