"""Says what a change will break."""
