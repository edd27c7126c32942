"""Says what was delivered, and when."""
