"""Searches as Dask graphs. A cell is one chunk of X against one of Y, and a task runs the local search on a cell.

`chunks` checks and cuts the input, `graph` collects tasks, `plans` lays out the cells, and `tasks` runs on workers.
"""
