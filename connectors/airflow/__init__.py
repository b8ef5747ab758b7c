"""Airflow's metadata database: the requests of its human-in-the-loop operators, and the tasks that waited for them."""
