"""Tables that are late, short, doubled or emptied while nothing fails."""
