"""Known-bad requests that test approvers: how many were caught, and which to plant next."""
