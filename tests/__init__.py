"""Laid out as the source is. Whole runs are in end_to_end/, and helpers in support/."""
