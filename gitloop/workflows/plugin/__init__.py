"""One plugin for Claude Code and Codex: skills, hooks and the MCP server."""

from gitloop.workflows.plugin.health import findings

__all__ = ["findings"]
