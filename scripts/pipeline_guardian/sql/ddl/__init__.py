"""Reads DDL: what a statement changes, and what a team's scripts create, alter and drop."""
