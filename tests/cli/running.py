"""What the tests of the command line share."""

import csv
import io
from pathlib import Path

ROOT = Path(__file__).parents[2]
ICONS, FILMS = ROOT / "examples/icons_phash.txt", ROOT / "examples/films.tsv"
POINTS = "name,x,y\na,0,0\nb,3,4\nc,0,0.5\n"


def cells(output, delimiter="\t"):
    return list(csv.reader(io.StringIO(output, newline=""), delimiter=delimiter))
