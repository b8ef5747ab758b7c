"""Serving the pages, and who may reach them."""
