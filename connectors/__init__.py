"""The approval record, and the readers that turn each kind of source into it."""
