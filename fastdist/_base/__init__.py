"""What every layer needs: the metric table, errors, types, and the machine's limits."""
