"""Runs numbered tasks on several threads.

The calling thread is worker 0 and starts at once. The others are an OpenMP team led by a thread of our own,
and join in when they wake. Keeping the caller out of the team has three benefits. It waits only for tasks
that were started, never at a barrier for a thread that a busy machine has not scheduled. It can serve signals
and progress while the others go on. And a forked child, in which a team led by the surviving thread would
hang, just starts a new leader.

A crew keeps its size for life, because OpenMP ends the process when it cannot start a thread. Without OpenMP, each
member of a crew leads a team of one.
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

from ..util.arrays cimport aligned, new_array
from ..util.atomics cimport atomic_add, atomic_load, atomic_store, atomic_swap

from ..._base.machine import threads_asked_for, usable_cores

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
    #endif
    """
    const bint WITH_OPENMP
    int omp_get_max_threads()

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


cdef struct Crew:
    void* work
    int size
    int64_t seats    # a team member may touch `work` only after taking a seat, which is its worker number
    int64_t pending  # seats taken, once the caller has counted them, less the members that have left
    int64_t called   # whether `wake` has been released and not yet noticed
    PyThread_type_lock wake, done
    Crew* next_idle


cdef Crew* idle_crews = NULL  # guarded by the GIL
cdef int cores = os.cpu_count() or 1


cdef bint wait(PyThread_type_lock lock, long long microseconds) noexcept nogil:
    cdef double deadline = monotonic() + SPIN_SECONDS
    while monotonic() < deadline:
        if PyThread_acquire_lock(lock, NOWAIT_LOCK):
            return True
    return PyThread_acquire_lock_timed(lock, microseconds, False)


cdef void call(Crew* crew) noexcept nogil:
    if not atomic_swap(&crew.called, True):
        PyThread_release_lock(crew.wake)


cdef void serve(Crew* crew) noexcept nogil:
    cdef int64_t seat = atomic_add(&crew.seats, -1)
    if seat > 1 and not WITH_OPENMP:
        call(crew)
    if seat > 0:
        take_tasks(<Work>crew.work, <int>seat)
        if atomic_add(&crew.pending, -1) == 1:
            PyThread_release_lock(crew.done)


cdef void* pass_through(void* gate) noexcept nogil:
    PyThread_acquire_lock(gate, WAIT_LOCK)
    PyThread_release_lock(gate)
    return NULL


cdef int team_allowed(Crew* crew) noexcept nogil:
    """The largest team that limits on memory and on threads leave room for, found by trying."""
    cdef pthread_t* trials = <pthread_t*>PyMem_RawMalloc(SPARE_BYTES)
    cdef int k, count = 0
    while trials != NULL and count < crew.size and pthread_create(trials + count, NULL, pass_through, crew.wake) == 0:
        count += 1
    PyThread_release_lock(crew.wake)
    for k in range(count):
        pthread_join(trials[k], NULL)
    PyThread_acquire_lock(crew.wake, WAIT_LOCK)
    PyMem_RawFree(trials)
    return max(count, 1)


cdef void lead(void* argument) noexcept with gil:
    # The GIL is held only to start: Cython then knows that the loop below has none to release.
    cdef Crew* crew = <Crew*>argument
    cdef int size, _member
    cdef bint formed = False
    with nogil:
        size = team_allowed(crew) if WITH_OPENMP and crew.size > 1 else 1
        while True:
            if size == 1:
                serve(crew)
            else:
                for _member in prange(size, num_threads=size, schedule="static"):
                    serve(crew)
            if not formed:  # the first round finds no seats, and only starts the team
                formed = True
                PyThread_release_lock(crew.done)
            wait(crew.wake, -1)
            atomic_swap(&crew.called, False)


cdef bint start_leader(Crew* crew) noexcept:
    cdef void* spare = PyMem_RawMalloc(SPARE_BYTES)
    cdef bint room = spare != NULL
    PyMem_RawFree(spare)
    if not room or PyThread_start_new_thread(lead, crew) == PYTHREAD_INVALID_THREAD_ID:
        return False
    with nogil:
        wait(crew.done, -1)
    return True


cdef Crew* new_crew(int size) noexcept:
    cdef Crew* crew = <Crew*>calloc(1, sizeof(Crew))
    if crew == NULL:
        return NULL
    crew.size, crew.wake, crew.done = size, PyThread_allocate_lock(), PyThread_allocate_lock()
    if crew.wake != NULL and crew.done != NULL:
        PyThread_acquire_lock(crew.wake, NOWAIT_LOCK)
        PyThread_acquire_lock(crew.done, NOWAIT_LOCK)
        if start_leader(crew):
            while not WITH_OPENMP and size > 1 and start_leader(crew):
                size -= 1
            return crew
    if crew.wake != NULL:
        PyThread_free_lock(crew.wake)
    if crew.done != NULL:
        PyThread_free_lock(crew.done)
    free(crew)
    return NULL


cdef Crew* hire(int helpers) noexcept:
    """An idle crew or a new one. NULL if the system has no thread to give: the caller then works alone."""
    # So that few sizes are kept, a crew and its caller make a power of two, or one thread for each core.
    cdef int threads = 2
    while threads <= helpers:
        threads *= 2
    if helpers < cores < threads:
        threads = cores
    cdef Crew** link = &idle_crews
    while link[0] != NULL and link[0].size != threads - 1:
        link = &link[0].next_idle
    cdef Crew* crew = link[0]
    if crew == NULL:
        return new_crew(threads - 1)
    link[0] = crew.next_idle
    return crew


def _forget_crews():
    global idle_crews
    idle_crews = NULL


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_crews)


cdef void work_with(Crew* crew, Work work, int helpers) noexcept nogil:
    crew.work = <void*>work
    atomic_store(&crew.seats, helpers)
    call(crew)
    take_tasks(work, 0)
    cdef int64_t taken = helpers - max(atomic_swap(&crew.seats, 0), 0)
    if atomic_add(&crew.pending, taken) + taken > 0:
        while not wait(crew.done, <long long>(POLL_SECONDS * 1e6)):
            work.stopped(0)


cdef int run_tasks(Work work, int64_t count, int workers, object progress) except -1:
    global idle_crews
    work.next_task = work.finished_tasks = work.halted = 0
    work.task_count, work.progress = count, progress
    cdef int helpers = <int>min(workers, count) - 1
    cdef Crew* crew = hire(helpers) if helpers > 0 else NULL
    with nogil:
        if crew == NULL:
            take_tasks(work, 0)
        else:
            work_with(crew, work, helpers)
    if crew != NULL:
        crew.next_idle, idle_crews = idle_crews, crew
    if work.error is not None:
        error, work.error = work.error, None
        raise error
    return PyErr_CheckSignals()  # a loop of short runs never reaches a poll


cpdef int threads_for(double nanoseconds, int workers) except -1:
    if nanoseconds < 2 * NANOSECONDS_PER_THREAD:
        return 1
    if workers == 0:  # OpenMP's count obeys OMP_NUM_THREADS and threadpoolctl
        workers = min(omp_get_max_threads() if WITH_OPENMP else threads_asked_for(), usable_cores())
    return <int>min(<double>workers, nanoseconds / NANOSECONDS_PER_THREAD)
