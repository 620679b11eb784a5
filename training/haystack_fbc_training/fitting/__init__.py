"""From candidate lists to a checkpoint."""
