"""Evidence readiness: what the records hold, what each gap hides, and how to close it."""
