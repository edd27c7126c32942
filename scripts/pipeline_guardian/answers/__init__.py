"""Assembles each answer, and reopens saved reports."""
