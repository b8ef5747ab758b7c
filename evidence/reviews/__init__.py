"""What people said about findings, and the months that they signed off."""
