"""One plugin for Claude Code and Codex: skills, hooks and the MCP server."""
