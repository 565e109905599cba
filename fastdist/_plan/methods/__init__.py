"""One module for each search method. `planner.Method` says what it must have."""
