"""Verdicts on people: haste and lost push-back together, against colleagues and the person's own past."""
