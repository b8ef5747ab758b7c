"""Keeping people's names out of what is handed on."""
