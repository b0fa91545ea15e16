"""Skills, and the files that they require of a task."""
