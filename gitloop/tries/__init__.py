"""Several tries at one goal: ordinary tasks that are begun together, compared, and of which one is kept."""
