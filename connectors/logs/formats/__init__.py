"""From a file's bytes to tables of text, or to JSON objects."""
