"""What makes a record or a person the same each time: digests, traces and names."""
