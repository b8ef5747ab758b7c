"""What the text in a column means: dates, durations and words."""
