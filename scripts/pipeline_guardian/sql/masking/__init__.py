"""Gives a user's code without the values that must not leak: to store, to show, or to use in a fix."""
