"""Checks SQL against the columns that a change leaves. Its modules import sqlglot, so load them only when needed."""
