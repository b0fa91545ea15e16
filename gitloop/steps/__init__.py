"""Plans and graphs of stages, which take a task one step at a time."""
