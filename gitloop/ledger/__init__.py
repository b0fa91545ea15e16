"""Signed records, policy, evidence, notes, keys, and this clone's own state."""
