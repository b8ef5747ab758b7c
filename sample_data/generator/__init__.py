"""The seeded script behind the sample data. It needs the development dependencies."""
