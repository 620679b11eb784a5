"""Reading users' documents."""
