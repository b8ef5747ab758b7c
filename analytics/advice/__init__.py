"""What to change, tested on past decisions. It is worked out on demand, and is no part of the assessment."""
