"""Reports, metrics, and where a line came from."""
