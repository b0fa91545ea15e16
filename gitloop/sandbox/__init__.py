"""Confining and supervising a job: a worker, a setup command or a check."""
