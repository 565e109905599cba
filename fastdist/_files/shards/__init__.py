"""The files of a data set: finding them, reading each format in pieces, and writing them again."""
