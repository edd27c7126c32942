"""Reads one plain statement: its verb, its tables, and the variables that it uses."""
