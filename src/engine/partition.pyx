"""The class that partition.pxd describes."""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..util.arrays cimport integers, new_array
from .threads cimport Work, run_tasks

cnp.import_array()


cdef class Partitioner(Work):
    cdef void count(self, int64_t share, int worker, int64_t* places) noexcept nogil:
        pass

    cdef void scatter(self, int64_t share, int worker, int64_t* places) noexcept nogil:
        pass

    cdef void run(self, int64_t share, int worker) noexcept nogil:
        cdef int64_t* places = self.starts + 1 + (1 + share) * self.partitions
        if self.scattering:
            self.scatter(share, worker, places)
        else:
            memset(places, 0, self.partitions * sizeof(int64_t))
            self.count(share, worker, places)

    cdef int partition(self, int64_t shares, int64_t partitions, int workers) except -1:
        cdef int64_t partition, share, at = 0
        cdef int64_t* place
        self.table = new_array(1 + (1 + shares) * partitions, cnp.NPY_INT64)
        self.starts, self.partitions, self.largest, self.scattering = integers(self.table), partitions, 0, False
        run_tasks(self, shares, workers, None)
        self.starts[0] = 0
        for partition in range(partitions):
            for share in range(shares):
                place = self.starts + 1 + (1 + share) * partitions + partition
                place[0], at = at, at + place[0]
            self.starts[partition + 1] = at
            self.largest = max(self.largest, at - self.starts[partition])
        self.scattering = True
        return run_tasks(self, shares, workers, None)
