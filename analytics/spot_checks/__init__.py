"""Second reviews of a random sample of approvals: what to draw, what they measure and what they settle."""
