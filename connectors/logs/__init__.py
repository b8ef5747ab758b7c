"""Readers for tables and logs: files of every kind, and the tables of an application's own database."""
