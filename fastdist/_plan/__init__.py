"""From a call's arguments to the cheapest exact way to run it."""
