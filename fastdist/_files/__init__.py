"""Readers for the files that people keep their rows in. Each returns ids and rows."""

from .arrays import read_array
from .hashes import read_fps, read_hashes
from .lines import read_lines
from .ratings import read_ratings
from .sets import read_sets
from .tables import read_table

__all__ = ["read_array", "read_fps", "read_hashes", "read_lines", "read_ratings", "read_sets", "read_table"]
