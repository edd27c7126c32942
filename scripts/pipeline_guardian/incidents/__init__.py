"""Groups findings into incidents, and says how far each reaches."""
