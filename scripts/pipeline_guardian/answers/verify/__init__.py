"""What must hold after a fix, and whether it does."""
