"""The class that spellings.pxd describes."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..engine.threads cimport Work
from ..util.atomics cimport atomic_store


@cython.final
cdef class Spellings:
    """`spell` takes a cluster, and returns its folded bytes, their roles, and whether it joins what is before it."""

    def __cinit__(self, spell):
        self.spell, self.owners = spell, []

    cdef const Spelling* learn(self, Work work, const uint8_t* cluster, int64_t size) noexcept with gil:
        cdef uint64_t key = key_of(cluster, size)
        cdef int64_t* chain = &self.chains[chain_of(key)]
        cdef Spelling* spelling
        try:
            source = cluster[:size]
            folded, roles, joins = self.spell(source.decode("utf-8", "surrogatepass"))
            owner = bytearray(sizeof(Spelling)) + folded + roles + source + bytes(SPARE_BYTES)
            self.owners.append(owner)
            self.size += len(owner)
            spelling = <Spelling*><char*>owner
            spelling.key, spelling.cluster_size, spelling.size, spelling.joins = key, size, len(folded), joins
        except BaseException as error:
            work.error = error
            return NULL
        spelling.next = <const Spelling*>chain[0]
        atomic_store(chain, <int64_t>spelling)
        return spelling
