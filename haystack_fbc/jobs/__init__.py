"""What the command and the service do with an index: related, search, check, timelines, stories and backups."""
