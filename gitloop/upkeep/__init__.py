"""Looking after a clone: doctor, fsck, readiness, prune and migrate."""
