"""Codes that definitions show, even before anything has run."""
