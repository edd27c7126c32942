"""Reads and rewrites a statement as sqlglot's tree. sqlglot is slow to import, so load these only when needed."""
