"""One adapter for each agent CLI."""
