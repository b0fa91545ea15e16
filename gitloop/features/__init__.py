"""Features: a graph of ordinary tasks, collected on one branch, whose head lands as one."""
