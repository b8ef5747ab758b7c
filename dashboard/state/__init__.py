"""What was read, who is visiting, and what they have asked to see."""
