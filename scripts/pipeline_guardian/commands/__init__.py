"""Runs each command, for the command line and the MCP server alike."""
