"""Forks, pools, threads, neighbouring libraries and limits on cores."""

import multiprocessing
import os
import pickle
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastdist as fd
from fastdist._base import machine as _machine
from fastdist._base.metrics import TABLES
from fastdist._rows.inputs import as_rows
from tests.forcing import methods_for
from tests.processes import PATIENCE, run_python
from tests.workloads import WORKLOADS, fingerprint

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")
pytestmark = [pytest.mark.native, pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")]


def all_answers(workers):
    return [workload.answers(workers=workers) for workload in WORKLOADS]


@pytest.fixture(scope="module")
def expected():
    return all_answers(workers=1)


def test_every_kind_and_method_has_a_workload(rng):
    covered = {(as_rows(each.rows(rng, 2), "X")._kind, each.method) for each in WORKLOADS}
    assert covered >= {(kind, method) for kind in TABLES for method in methods_for(kind)}


@pytest.mark.parametrize("workers", [2, 3, 7])
def test_any_number_of_threads(workers, expected):
    assert all_answers(workers) == expected


@on_linux
def test_fork_after_threaded_calls(expected):
    from sklearn.neighbors import NearestNeighbors

    X = np.random.default_rng(0).random((2000, 30))
    NearestNeighbors(algorithm="brute").fit(X).kneighbors(X)
    fd.pdist(X, workers=4)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(all_answers, [4]).get(PATIENCE) == expected


@on_linux
def test_fork_while_another_thread_is_in_a_call(rng):
    X, finished = rng.random((500, 50)), threading.Event()
    answer = fd.pdist(X, workers=1)

    def keep_busy():
        while not finished.is_set():
            fd.pdist(X, workers=4)

    with ThreadPoolExecutor(1) as background:
        background.submit(keep_busy)
        try:
            for _ in range(5):
                with multiprocessing.get_context("fork").Pool(1) as pool:
                    assert (pool.apply_async(fd.pdist, [X], {"workers": 4}).get(PATIENCE) == answer).all()
        finally:
            finished.set()


def jobs_with_every_public_object():
    rng = np.random.default_rng(0)
    for workload in WORKLOADS:
        X = workload.rows(rng, 200)
        index = fd.Index(X, workload.metric)
        index.topk(X, k=1)
        yield fd.pairs, (X,), {"metric": workload.metric, "max_distance": workload.near}
        yield fd.dedup, (X,), {"metric": workload.metric, "max_distance": workload.near}
        yield index.topk, (X,), {"k": 2}
    X = rng.random((50, 3))
    yield fd.pdist, (X, fd.Mahalanobis().fit(X)), {}
    yield fd.MahalanobisClassifier().fit(X, X[:, 0] > 0.5).predict, (X,), {}
    yield fd.pdist, (fd.Sets.from_texts(["to be or not", "to be or else"], 2),), {}


@pytest.mark.parametrize("pool", ["spawn", "joblib"])
def test_objects_travel_to_workers_and_back(pool):
    jobs = list(jobs_with_every_public_object())
    if pool == "joblib":
        import joblib

        results = joblib.Parallel(2, max_nbytes=100, timeout=PATIENCE)(jobs)  # arrays arrive as read-only maps
    else:
        with multiprocessing.get_context(pool).Pool(1) as workers:
            results = [workers.apply_async(*job).get(PATIENCE) for job in jobs]
    for result, (function, arguments, options) in zip(results, jobs, strict=True):
        assert fingerprint(result) == fingerprint(function(*arguments, **options))
        assert fingerprint(pickle.loads(pickle.dumps(result))) == fingerprint(result)


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda each: each.name)
def test_several_python_threads_share_rows_and_an_index(workload, rng):
    X, Y = workload.rows(rng, 600), workload.rows(rng, 100)
    calls = workload.calls(X, Y, workers=2)
    index = fd.Index(X, workload.metric)
    with workload.forced(), ThreadPoolExecutor(4) as pool:
        shared = [pool.submit(index.topk, Y, k=3, max_distance=workload.near) for _ in range(4)]
        futures = [("index", each) for each in shared] + [(name, pool.submit(calls[name])) for name in [*calls] * 2]
        results = [(name, fingerprint(future.result(PATIENCE))) for name, future in futures]
    alone = {name: fingerprint(call()) for name, call in calls.items()}
    assert results == [(name, alone[name]) for name, _ in results]


def test_small_calls_from_several_python_threads(rng):
    X = rng.random((8, 300, 12))

    def answers(rows):
        return [(fd.distance.cosine(u, rows[0]), fd.pdist(rows[:90], workers=2).sum()) for u in rows]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answers, X)) == list(map(answers, X))


def test_no_module_switches_the_gil_on():
    if not sysconfig.get_config_var("Py_GIL_DISABLED"):
        pytest.skip("needs a free-threaded Python")
    source = "import sys; from tests.workloads import WORKLOADS; [each.answers() for each in WORKLOADS]"
    assert run_python(f"{source}; print(sys._is_gil_enabled())") == ["False"]


def test_python_runs_during_a_call(rng):
    X, out = rng.random((3000, 300)), np.full((3000, 3000), -1.0)
    with ThreadPoolExecutor(1) as pool:
        call, seen_under_way = pool.submit(fd.cdist, X, X, "canberra", out=out, workers=1), False
        while not (call.done() or seen_under_way):
            seen_under_way = out[0, 0] == 0 and out[-1, -1] == -1
            time.sleep(0.001)
    assert seen_under_way


NEIGHBOURS = {
    "sklearn.neighbors": "sklearn.neighbors.NearestNeighbors(algorithm='brute').fit(X).kneighbors(X, 1)[1]",
    "faiss": "faiss.knn(X, X, 1)[1]",
}


@on_linux
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("neighbour", NEIGHBOURS)
def test_beside_another_openmp_library_and_after_its_fork(neighbour, first):
    pytest.importorskip(neighbour)
    run_python(f"""
import os, numpy as np, {", ".join(["fastdist", neighbour][:: 1 if first else -1])}
X, itself = np.random.default_rng(0).random((2000, 30), np.float32), np.arange(2000)[:, None]
assert ({NEIGHBOURS[neighbour]} == itself).all()
child = os.fork()
assert (fastdist.topk(X, X, k=1, workers=4)[0] == itself).all()
if child:
    assert ({NEIGHBOURS[neighbour]} == itself).all()
    assert os.waitpid(child, 0)[1] == 0
""")


@on_linux
def test_default_threads_follow_affinity_and_the_environment():
    source = """
import os, fastdist
print(fastdist.info()["threads"])
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(fastdist.info()["threads"])
"""
    cores = min(len(os.sched_getaffinity(0)), _machine.cpu_quota())
    assert run_python(source, OMP_NUM_THREADS="1000") == [str(cores), "1"]
    assert run_python(source, OMP_NUM_THREADS="1") == ["1", "1"]


@on_linux
@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, _machine.MOST_WORKERS),
        ("0::/pod/box", {"pod/cpu.max": "50000 100000", "pod/box/cpu.max": "400000 100000"}, 1),
        ("3:cpu,cpuacct:/box", {"cpu,cpuacct/cpu.cfs_quota_us": "100", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 1),
        ("3:cpuacct,cpu:/box", {"cpu,cpuacct/cpu.cfs_quota_us": "300", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 3),
        ("3:cpuacct,cpu:/", {"cpu/cpu.cfs_quota_us": "100", "cpu/cpu.cfs_period_us": "100"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, _machine.MOST_WORKERS),
    ],
)
def test_default_threads_follow_a_containers_quota(groups, files, cores, monkeypatch, request):
    unlimited = fd.info()["threads"]
    files = {"/proc/self/cgroup": groups, **{f"/sys/fs/cgroup/{name}": text for name, text in files.items()}}
    monkeypatch.setattr(_machine, "_words", lambda path: files.get(os.path.normpath(path), "").split())
    _machine.cpu_quota.cache_clear()
    request.addfinalizer(_machine.cpu_quota.cache_clear)
    assert _machine.cpu_quota() == cores
    assert min(unlimited, cores) <= fd.info()["threads"] <= cores


@on_linux
def test_a_call_does_not_wait_for_threads_that_get_no_core():
    # The helpers may run only when the one core is idle, so a caller that waited for them would have to sleep.
    (sleeps,) = run_python("""
import os, resource, numpy as np, fastdist as fd
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
X = np.random.default_rng(0).random((150, 100))
fd.cdist(X, X, workers=4)
threads = set(map(int, os.listdir("/proc/self/task"))) - {os.getpid()}
assert len(threads) >= 3
for thread in threads:
    os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
for _ in range(500):
    fd.cdist(X, X, workers=4)
print(resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before)
""")
    assert int(sleeps) < 50


@on_linux
def test_threads_are_reused():
    (started,) = run_python("""
import os, numpy as np, fastdist as fd
X, before = np.random.default_rng(0).random((600, 200)), len(os.listdir("/proc/self/task"))
for workers in [*range(1, 17)] * 3:
    fd.cdist(X, X, workers=workers)
print(len(os.listdir("/proc/self/task")) - before)
""")
    assert int(started) == 15


COUNT_THREADS = """
import os, time, numpy as np, fastdist as fd
X, before = np.random.default_rng(0).random((2000, 100)), len(os.listdir("/proc/self/task"))
fd.pdist(X, workers={})
time.sleep(0.1)
print(1 + len(os.listdir("/proc/self/task")) - before)
"""


@on_linux
@pytest.mark.parametrize(("workers", "limit", "threads"), [(None, 1, 1), (8, 1, 1), (8, 3, 3), (33, 100, 33)])
def test_no_more_threads_than_asked_for(workers, limit, threads):
    if limit < 100 and not fd.info()["openmp"]:
        pytest.skip("needs OpenMP")
    assert run_python(COUNT_THREADS.format(workers), OMP_THREAD_LIMIT=str(limit)) == [str(threads)]


@on_linux
@pytest.mark.parametrize("setting", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"}])
def test_openmp_binding_pins_nothing(setting):
    source = """
import os
cores = os.sched_getaffinity(0)
import numpy as np, fastdist as fd
fd.pdist(np.ones((2000, 100)), workers=4)
assert all(os.sched_getaffinity(int(thread)) == cores for thread in os.listdir("/proc/self/task"))
print(fd.info()["threads"])
"""
    assert run_python(source, **setting) == [str(fd.info()["threads"])]


@on_linux
@pytest.mark.parametrize(
    ("groups", "limit", "stat"),
    [
        ("0::/", "memory.max", "anon 1000 file 6500 shmem 6000"),
        ("4:memory:/", "memory/memory.limit_in_bytes", "rss 1 shmem 1 total_rss 1000 total_shmem 6000"),
    ],
)
def test_shared_memory_is_not_free(groups, limit, stat, monkeypatch):
    limit = f"/sys/fs/cgroup/{limit}"
    files = {"/proc/self/cgroup": groups, limit: "8000", f"{os.path.dirname(limit)}/memory.stat": stat}
    monkeypatch.setattr(_machine, "_words", lambda path: files.get(os.path.normpath(path), "").split())
    assert _machine.free_memory() == 1000
