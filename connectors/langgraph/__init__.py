"""Approvals in what LangGraph stores."""
