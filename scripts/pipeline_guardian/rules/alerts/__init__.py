"""Codes about alerts."""
