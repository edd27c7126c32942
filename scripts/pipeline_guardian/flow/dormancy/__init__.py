"""Tells what is live from what has stopped for good, with nothing waiting for its rows."""
