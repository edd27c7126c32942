"""Answers about one table: whether it is right, and where its data stopped."""
