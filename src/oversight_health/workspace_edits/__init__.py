"""What the dashboard changes in a workspace. The sample is never changed."""
