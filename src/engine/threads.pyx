"""Runs numbered tasks on several threads.

The calling thread is worker 0 and starts at once. The others belong to a pool of OpenMP teams, each led by a thread of
our own, and join in when they wake. Keeping the caller out of the teams has three benefits. It waits only for tasks
that were started, never at a barrier for a thread that a busy machine has not scheduled. It can serve signals
and progress while the others go on. And a forked child, in which a team led by the surviving thread would
hang, just starts a new pool.

A team keeps its size for life, because OpenMP ends the process when it cannot start a thread. So a pool grows by new
teams, which at most double it, and a small call wakes only the first few. Without OpenMP, each team is one thread.
"""

import os

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.pythread cimport (
    NOWAIT_LOCK,
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.time cimport monotonic
from cython.parallel cimport prange
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free, malloc

from ..simd.cpu cimport set_float_mode
from ..util.arrays cimport aligned, new_array
from ..util.atomics cimport atomic_add, atomic_load, atomic_store, atomic_swap

from ..._base.machine import BINDING, threads_asked_for, unbind, usable_cores

cnp.import_array()


cdef extern from "pythread.h" nogil:
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)
    const unsigned long PYTHREAD_INVALID_THREAD_ID
    bint PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int interruptible)

cdef extern from "pthread.h" nogil:
    ctypedef struct pthread_t:
        pass
    int pthread_create(pthread_t* thread, void* options, void* (*function)(void*) noexcept nogil, void* argument)
    int pthread_join(pthread_t thread, void** result)

cdef extern from * nogil:
    """
    #ifdef _OPENMP
    #define WITH_OPENMP 1
    #else
    #define WITH_OPENMP 0
    #define omp_get_max_threads() 1
    #define omp_get_thread_limit() INT_MAX
    #endif
    """
    const bint WITH_OPENMP
    int omp_get_max_threads()
    int omp_get_thread_limit()

OPENMP = WITH_OPENMP

cdef double POLL_SECONDS = 0.05
cdef double SPIN_SECONDS = 200e-6  # before sleeping: about what back-to-back calls leave between them
cdef double NANOSECONDS_PER_THREAD = 15e3  # less work than this is done before a thread has woken
cdef size_t SPARE_BYTES = 64 << 20  # a new thread makes small allocations whose failure would end the process


@cython.no_gc
cdef class Scratch:
    def __cinit__(self, int workers, size_t size):
        self.workers, self.stride = workers, aligned(size)
        cdef size_t total = workers * self.stride + 64
        if total >= 1 << 22:  # NumPy then asks for huge pages, which are several times quicker to touch first
            self.array = new_array(total, cnp.NPY_UINT8)
            self.first = <char*>aligned(<size_t>cnp.PyArray_DATA(self.array))
            return
        self.allocation = <char*>malloc(total)
        if self.allocation == NULL:
            raise MemoryError(f"cannot allocate {workers * size:,} bytes of working memory")
        self.first = <char*>aligned(<size_t>self.allocation)

    def __dealloc__(self):
        free(self.allocation)


cdef class Work:
    cdef void run(self, int64_t task, int worker) noexcept nogil:
        pass

    cdef bint stopped(self, int worker) noexcept nogil:
        cdef double now
        if worker == 0:
            now = monotonic()
            if self.next_poll == 0:
                self.next_poll = now + POLL_SECONDS
            elif now > self.next_poll:
                with gil:
                    poll(self)
                self.next_poll = monotonic() + POLL_SECONDS
        return atomic_load(&self.halted)

    cdef void stop(self) noexcept nogil:
        atomic_store(&self.halted, True)


cdef void poll(Work work) noexcept:
    try:
        PyErr_CheckSignals()
        if work.progress is not None:
            work.progress(<double>atomic_load(&work.finished_tasks) / work.task_count)
    except BaseException as error:
        work.error = error
        work.stop()


cdef void take_tasks(Work work, int worker) noexcept nogil:
    cdef int64_t task
    while True:
        task = atomic_add(&work.next_task, 1)
        if task >= work.task_count or (task > 0 and work.stopped(worker)):
            return
        work.run(task, worker)
        atomic_add(&work.finished_tasks, 1)


cdef struct Pool:
    void* work
    int size
    int64_t seats    # a thread may touch `work` only after taking a seat, which is its worker number
    int64_t pending  # seats taken, once the caller has counted them, less the threads that have left
    PyThread_type_lock done
    Team* teams
    Pool* next_idle

cdef struct Team:
    Pool* pool
    int size
    int64_t called  # whether `wake` has been released and not yet noticed
    PyThread_type_lock wake
    Team* next


cdef Pool* idle_pools = NULL
cdef int64_t idle_locked = False
cdef bint binding = BINDING


cdef bint wait(PyThread_type_lock lock, long long microseconds) noexcept nogil:
    cdef double deadline = monotonic() + SPIN_SECONDS
    while monotonic() < deadline:
        if PyThread_acquire_lock(lock, NOWAIT_LOCK):
            return True
    return PyThread_acquire_lock_timed(lock, microseconds, False)


cdef void serve(Pool* pool, bint forming) noexcept nogil:
    if forming:  # the first round only starts the team
        set_float_mode(0)
        if binding:
            with gil:
                unbind()
        return
    cdef int64_t seat = atomic_add(&pool.seats, -1)
    if seat > 0:
        take_tasks(<Work>pool.work, <int>seat)
        if atomic_add(&pool.pending, -1) == 1:
            PyThread_release_lock(pool.done)


cdef void* pass_through(void* gate) noexcept nogil:
    PyThread_acquire_lock(gate, WAIT_LOCK)
    PyThread_release_lock(gate)
    return NULL


cdef int team_allowed(Team* team) noexcept nogil:
    """The largest team that limits on memory and on threads leave room for, found by trying."""
    cdef pthread_t* trials = <pthread_t*>PyMem_RawMalloc(SPARE_BYTES)
    cdef int k, count = 0
    while trials != NULL and count < team.size and pthread_create(trials + count, NULL, pass_through, team.wake) == 0:
        count += 1
    PyThread_release_lock(team.wake)
    for k in range(count):
        pthread_join(trials[k], NULL)
    PyThread_acquire_lock(team.wake, WAIT_LOCK)
    PyMem_RawFree(trials)
    return max(count, 1)


cdef void lead(void* argument) noexcept with gil:
    # The GIL is held only to start: Cython then knows that the loop below has none to release.
    cdef Team* team = <Team*>argument
    cdef int size, _member
    cdef bint forming = True
    with nogil:
        size = team_allowed(team) if team.size > 1 else 1
        while True:
            if size == 1:
                serve(team.pool, forming)
            else:
                for _member in prange(size, num_threads=size, schedule="static"):
                    serve(team.pool, forming)
            if forming:
                forming = False
                PyThread_release_lock(team.pool.done)
            wait(team.wake, -1)
            atomic_swap(&team.called, False)


cdef PyThread_type_lock held_lock() noexcept:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock != NULL:
        PyThread_acquire_lock(lock, NOWAIT_LOCK)
    return lock


cdef bint add_team(Pool* pool, int size) noexcept:
    """False if the system has no thread to give: the call then makes do with those that there are."""
    cdef Team** link = &pool.teams
    cdef void* spare = PyMem_RawMalloc(SPARE_BYTES)
    cdef Team* team = <Team*>calloc(1, sizeof(Team)) if spare != NULL else NULL
    PyMem_RawFree(spare)
    if team == NULL:
        return False
    team.pool, team.size, team.wake = pool, size, held_lock()
    if team.wake == NULL or PyThread_start_new_thread(lead, team) == PYTHREAD_INVALID_THREAD_ID:
        if team.wake != NULL:
            PyThread_free_lock(team.wake)
        free(team)
        return False
    with nogil:
        wait(pool.done, -1)
    while link[0] != NULL:
        link = &link[0].next
    link[0], pool.size = team, pool.size + size
    return True


cdef Pool* exchange_idle(Pool* pool) noexcept:
    """Adds a pool to the idle ones or, given NULL, takes one. The lock is for a Python without the GIL."""
    global idle_pools
    while atomic_swap(&idle_locked, True):
        pass
    if pool != NULL:
        pool.next_idle, idle_pools = idle_pools, pool
    elif idle_pools != NULL:
        pool, idle_pools = idle_pools, idle_pools.next_idle
    atomic_store(&idle_locked, False)
    return pool


cdef Pool* take_pool(int helpers) noexcept:
    """An idle pool or a new one, grown to this many threads. NULL if there is no memory for one."""
    cdef Pool* pool = exchange_idle(NULL)
    if pool == NULL:
        pool = <Pool*>calloc(1, sizeof(Pool))
        if pool != NULL:
            pool.done = held_lock()
        if pool == NULL or pool.done == NULL:
            free(pool)
            return NULL
    while pool.size < helpers and add_team(pool, min(helpers - pool.size, pool.size + 1) if WITH_OPENMP else 1):
        pass
    return pool


def _forget_pools():
    global idle_pools, idle_locked
    idle_pools, idle_locked = NULL, False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pools)


cdef void work_with(Pool* pool, Work work, int helpers) noexcept nogil:
    cdef Team* team = pool.teams
    cdef int woken = 0
    pool.work = <void*>work
    atomic_store(&pool.seats, helpers)
    while team != NULL and woken < helpers:
        if not atomic_swap(&team.called, True):
            PyThread_release_lock(team.wake)
        team, woken = team.next, woken + team.size
    take_tasks(work, 0)
    cdef int64_t taken = helpers - max(atomic_swap(&pool.seats, 0), 0)
    if atomic_add(&pool.pending, taken) + taken > 0:
        while not wait(pool.done, <long long>(POLL_SECONDS * 1e6)):
            work.stopped(0)


cdef int run_tasks(Work work, int64_t count, int workers, object progress) except -1:
    work.next_task = work.finished_tasks = work.halted = 0
    work.task_count, work.progress = count, progress
    cdef int helpers = <int>min(workers, count) - 1
    cdef Pool* pool = take_pool(helpers) if helpers > 0 else NULL
    with nogil:
        if pool == NULL:
            take_tasks(work, 0)
        else:
            work_with(pool, work, helpers)
    work.progress = None
    if pool != NULL:
        exchange_idle(pool)
    if work.error is not None:
        error, work.error = work.error, None
        raise error
    return PyErr_CheckSignals()  # a loop of short runs never reaches a poll


cpdef int threads_for(double nanoseconds, int workers) except -1:
    if nanoseconds < 2 * NANOSECONDS_PER_THREAD:
        return 1
    if workers == 0:  # OpenMP's count obeys OMP_NUM_THREADS and threadpoolctl
        workers = min(omp_get_max_threads() if WITH_OPENMP else threads_asked_for(), usable_cores())
    return <int>min(<double>min(workers, omp_get_thread_limit()), nanoseconds / NANOSECONDS_PER_THREAD)
