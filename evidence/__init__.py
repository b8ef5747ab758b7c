"""What is kept and handed on: sync, reviews, alerts and the report pack."""
