"""Serves the commands to an agent."""
