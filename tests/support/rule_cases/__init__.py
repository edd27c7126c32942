"""For each code: (the finding as "NAME severity cause", or None for a near miss; why; the evidence)."""
