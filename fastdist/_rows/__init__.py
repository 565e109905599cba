"""One class for each kind of rows, and the way in for users' objects."""
