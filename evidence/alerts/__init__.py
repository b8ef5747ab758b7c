"""Telling somebody about new, worsened and resolved findings."""
