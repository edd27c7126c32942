"""Says why an incident happened, and what that means for its fix."""
