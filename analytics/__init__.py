"""Pure functions from records and a policy to an assessment: no clock, no files."""
