"""Parses arguments, and prints what a command gives."""
