"""Workload: who carries how much, and who could take some of it. Nothing here is about anybody's conduct."""
