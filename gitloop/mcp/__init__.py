"""The MCP server: parse, call one workflow, render."""
