"""What a scheduled check keeps from one run to the next, and what that adds to the next."""
