from libc.stdint cimport int64_t


cdef class Scratch:
    """Private memory for each worker, aligned for any vector and not cleared."""
    cdef char* allocation
    cdef object array  # holds the memory instead, if that is large
    cdef char* first
    cdef size_t stride
    cdef int workers


cdef inline char* scratch_of(Scratch scratch, int worker) noexcept nogil:
    return scratch.first + worker * scratch.stride


cdef class Work:
    cdef int64_t next_task, task_count, finished_tasks, halted
    cdef double next_poll
    cdef object progress, error

    # Does one task. `worker` is below the count given to `run_tasks`, and unique among running tasks.
    cdef void run(self, int64_t task, int worker) noexcept nogil
    # Whether to give up. A task that can outlast 20 ms asks now and then, which also serves Ctrl-C.
    cdef bint stopped(self, int worker) noexcept nogil
    # Ends the work early, from any worker. The caller of `run_tasks` knows why.
    cdef void stop(self) noexcept nogil


# How many threads to give to work of about this many nanoseconds. `workers` is 0 for the default.
cpdef int threads_for(double nanoseconds, int workers) except -1

# Runs tasks 0 .. count - 1, started in order, without the GIL. `progress` is None or takes the share done.
cdef int run_tasks(Work work, int64_t count, int workers, object progress) except -1
