"""Looking after a clone: doctor, readiness, prune and migrate."""
