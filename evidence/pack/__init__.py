"""The evidence pack: writing it and verifying it."""
