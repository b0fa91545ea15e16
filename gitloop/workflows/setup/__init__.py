"""Preparing a project's own files for agents: instructions, skills, and an audit of its docs."""
