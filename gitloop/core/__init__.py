"""Every rule that decides verified, accepted, covered and checked."""
