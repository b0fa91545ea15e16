"""The merge queue, and what goes through it: land, adopt, undo and pull requests."""
