"""Reads, masks and rewrites SQL and procedure text. Nothing is executed."""
