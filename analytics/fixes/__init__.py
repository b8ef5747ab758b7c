"""Following a finding after someone has dealt with it: its figure before and since, and whether the fix held."""
