"""fastdist beside its peers. docs/performance.md has the method; `python -m bench --help` the options."""
