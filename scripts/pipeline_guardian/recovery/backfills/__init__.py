"""Backfills a table from the task's own statement. Each has one cut-over point, past which regular runs take over."""
