from libc.stdint cimport int32_t, int64_t, uint8_t

from ..engine.threads cimport Scratch, Work, scratch_of

cdef enum Method:
    COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN

cdef enum State:
    STAYING, GROWING, GONE

cdef enum:
    LISTED = 12  # at most

cdef struct Nearest:
    # A cluster's nearest others, in order. The places left hold the floor and its own slot. With none, it is stale.
    double floor  # no cluster that is not listed is nearer
    int32_t count, room
    int32_t slots[LISTED]
    double distances[LISTED]

cdef struct Merge:
    int64_t kept, gone  # slots, in ascending order
    double kept_size, gone_size, distance


cdef class Agglomeration(Work):
    cdef Method method
    cdef int64_t count, slots, merged
    cdef int workers
    cdef double most_gone  # the share of empty slots at which closing the gaps pays
    cdef bint announces  # `update` has every cluster consider the merged ones
    cdef double resolution  # where distances are squares, how far rounding may have moved their roots
    cdef readonly bint tied  # whether some merge was a choice among equals
    cdef list arrays
    cdef object report
    cdef double share
    # For each slot.
    cdef Nearest* nearest
    cdef uint8_t* states
    cdef double* sizes
    cdef int64_t* rows  # one of the cluster's
    cdef double* heights
    # This round's merges, and the slots whose nearest is wanted: first the one that each merge keeps.
    cdef Merge* merges
    cdef int64_t* queries
    cdef int64_t merge_count, query_count
    cdef Scratch found

    cdef int set_up(self, int64_t count, str method, int workers) except -1
    cdef void* allocate(self, int64_t size) except NULL
    # Carries out the merges, and has `answer` find the nearest cluster of each query.
    cdef int update(self) except -1
    # Moves the cluster in slot kept[k] to slot k.
    cdef int close_gaps(self, const int64_t* kept, int64_t count) except -1
    # Runs tasks that `consider` every other cluster for each of these queries, in about this many nanoseconds.
    cdef int answer(self, const int64_t* queries, int64_t count, int64_t tasks, double cost) except -1


cdef inline Nearest* found_by(Agglomeration work, int worker) noexcept nogil:
    """What a worker has found for each query that is being answered."""
    return <Nearest*>scratch_of(work.found, worker)


cdef inline void consider(Nearest* nearest, int64_t own, int64_t slot, double distance) noexcept nogil:
    if distance <= nearest.floor:
        insert(nearest, own, slot, distance)


cdef void insert(Nearest* nearest, int64_t own, int64_t slot, double distance) noexcept nogil
