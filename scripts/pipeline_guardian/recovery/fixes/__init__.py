"""Writes each fix that a rule's step names. Every one can be run again, or after it stopped halfway."""
