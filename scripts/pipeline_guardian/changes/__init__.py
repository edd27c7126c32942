"""Matches the changes in the evidence to a finding."""
