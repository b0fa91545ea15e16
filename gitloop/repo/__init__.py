"""Everything stored in a repository: ledgers, evidence, notes, worktrees and hooks."""
