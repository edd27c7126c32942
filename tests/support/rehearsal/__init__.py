"""Faults that are played on a model of Snowflake, and mended with the printed script."""
