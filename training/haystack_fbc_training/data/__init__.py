"""From collections, labels and pair files to candidate lists."""
