"""The haystack-fbc command. ``app.py`` declares its subcommands and options, and the other modules do their work."""
