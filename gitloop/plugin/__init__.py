"""The plugin for Claude Code and Codex, its hooks, and a project's files for agents."""
