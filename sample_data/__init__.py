"""Six simulated months of an invented company. `python -m oversight_health.sample_data.generator` makes them."""
