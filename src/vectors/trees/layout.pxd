"""How a k-d tree lies in its arrays.

The points are ordered by median splits and cut into leaves, which are level 0. A leaf holds LEAF values for each
column. A node holds the bounding boxes of FAN children, a child in each lane: for each column FAN low ends, and then
FAN high ends. There are no pointers: child c of node t is number FAN * t + c on the level below.
"""

from libc.stdint cimport int64_t

from ...util.arrays cimport ceil_div

cdef enum:
    COLUMNS = 32  # at most
    LEAF = 32
    FAN = 8
    LEVELS = 21  # enough for any count of rows

cdef struct Layout:
    int64_t count, columns
    int height
    # Where each level begins, and where the last ends: among all leaves and nodes, and among their values.
    int64_t nodes[LEVELS + 1]
    int64_t values[LEVELS + 1]


cdef inline int64_t span_of(int level) noexcept nogil:
    """Points under a full node."""
    return <int64_t>LEAF << 3 * level


cdef inline int64_t values_at(const Layout* layout, int level, int64_t number) noexcept nogil:
    return layout.values[level] + number * layout.columns * (2 * FAN if level else LEAF)


cdef inline void lay_out(Layout* layout, int64_t count, int64_t columns) noexcept:
    cdef int level
    layout.count, layout.columns, layout.height = count, columns, 1
    layout.nodes[0] = layout.values[0] = 0
    while span_of(layout.height) < count:
        layout.height += 1
    for level in range(layout.height + 1):
        layout.nodes[level + 1] = layout.nodes[level] + ceil_div(count, span_of(level))
        layout.values[level + 1] = values_at(layout, level, ceil_div(count, span_of(level)))
