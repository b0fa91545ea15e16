"""What a task costs beside its checks, and what its evidence catches, on a project's real commits."""
