"""Readers for tables and logs: `files` for a file, folder or glob, and `sql` for an application's own database.

Both make a `Table` of text, files by way of `formats`. Then `roles` works out which field is which, `cells` reads
their text, and `records` builds the records. The recorder's log (`recorded`) and `telemetry` have fixed fields, and go
straight from JSON objects to records.
"""
