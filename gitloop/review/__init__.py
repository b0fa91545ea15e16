"""The audit, and decisions."""
