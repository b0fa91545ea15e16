"""The MCP server: parse, call one function, render."""
