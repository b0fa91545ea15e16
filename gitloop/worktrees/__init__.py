"""A task's checkout and its checkpoints."""
