"""The accuracy of the shipped checkpoints, beside their peers."""
