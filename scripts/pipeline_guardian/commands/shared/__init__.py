"""What several commands need: their inputs, a live account, and the forms of their output."""
