"""What the agent did, whether or not it reached a gate."""
