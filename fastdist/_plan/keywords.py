"""Says which keyword was meant by one that is misspelt, or that another library uses."""

from .._base.errors import Argument, bad_call

SEARCHES = "topk, pairs, iter_pairs, counts, dedup and join"
BOUNDED = "topk, pairs, iter_pairs and dedup, but not an Index's or Dask's"

# Each keyword of the bulk calls: the calls that take it, unless all do, and what other libraries call it.
KEYWORDS = {
    "max_distance": (
        f"histogram, {SEARCHES}",
        "threshold cutoff score_cutoff radius r eps distance_threshold distance_upper_bound",
    ),
    "min_similarity": (SEARCHES, "threshold cutoff score_cutoff similarity similarity_threshold min_score"),
    "k": ("topk, join and farthest", "n_neighbors n_neighbours neighbors top_k top_n topk topn limit n"),
    "workers": ("", "n_jobs jobs threads n_threads nthreads num_threads num_workers n_workers"),
    "metric": ("", "distance scorer measure space"),
    "progress": ("", "verbose show_progress show_progress_bar"),
    "normalize": ("metrics of strings", "processor preprocess normalise"),
    "w": ("", "weight weights"),
    "memory": (BOUNDED, "max_memory memory_limit working_memory"),
    "scratch": (BOUNDED, "tmpdir tmp_dir temp_dir scratch_dir"),
    "priority": ("dedup", ""),
    "within": ("dedup", ""),
    "against": ("dedup and histogram", "reference"),
    "method": ("dedup and linkage", ""),
    "groups": ("sums", ""),
    "gamma": ("sums", "bandwidth"),
    "min_samples": ("spanning_tree", "min_pts minpts"),
    "start": ("farthest", "first_picks start_idx"),
    "bins": ("histogram", ""),
    "dtype": ("cdist, pdist, similarity and linkage", ""),
    "out": ("cdist, pdist and similarity", ""),
}


def unexpected(key: str, parameters: tuple[str, ...], otherwise: str) -> TypeError:
    """`parameters` are the metric's own, and `otherwise` is what to say if no keyword is like this one."""
    import difflib  # which is slow to import
    # which only a mistake needs

    spellings = {name: [name, *others.split()] for name, (_, others) in KEYWORDS.items() if name != "w"}
    spellings |= {name: [name, name.lower(), *KEYWORDS.get(name, ("", ""))[1].split()] for name in parameters}
    closest = difflib.get_close_matches(key.lower(), [each for names in spellings.values() for each in names], 1, 0.75)
    meant = [name for name, names in spellings.items() if closest and closest[0] in names]
    calls = KEYWORDS[meant[0]][0] if meant and meant[0] in KEYWORDS else ""
    start = f"unexpected keyword argument {key!r}: "
    if not meant or (key in meant and not calls):
        return bad_call(start, otherwise)
    if key in meant:
        return bad_call(start, Argument(key), f" is for {calls}")
    choices = [part for name in meant for part in (" or ", Argument(name))][1:]
    return bad_call(start, "you may mean ", *choices, calls and f", in {calls}")
