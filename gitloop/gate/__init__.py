"""The gate's rule, applied to a commit, a push or a whole history."""
