# Searches the inverted index, one row of X at a time.
#
# A query walks its lists until what is left unseen could not bring a row within the bound by itself. The rows that it
# met are measured if their scores and the unseen part together are enough. Walking on shrinks that part, so a query
# walks on for as long as that is cheaper than measuring. A top-k goes down in stages, as its bound comes from the rows
# met so far. Costs are nanoseconds.

cdef double POSTING_COST = 1.5, LIST_COST = 8, RANK_COST = 12, PAIR_COST = 20, MERGE_COST = 1.5, SWEEP_COST = 0.05
cdef uint32_t MEASURED = 0x80000000U  # in a score, which it makes negative

cdef enum:
    BATCH = 16  # rows whose cache misses overlap

cdef struct Cursor:
    const Posting* at
    const Posting* end
    int64_t weight, rest, slot

cdef struct Query:
    Row x
    int worker
    int64_t i          # the sink's number for x
    int64_t first_row  # earlier rows of Y do not count
    Cursor* cursors
    int64_t lists
    uint32_t* scores   # of each row of Y
    uint32_t* met      # the rows whose scores are not 0
    int64_t met_count
    uint32_t* chosen   # some of those, with their scores negated in `keys`
    int32_t* keys
    int16_t* coarse
    int32_t* peaks
    int32_t* places    # a hash table of x's columns, and its chains: one more than an entry's place in x, or 0
    int32_t* chains
    int shift
    bint hashed
    double excess      # no score is more than this above the true one
    double bound
    int64_t needed     # no row that scores less is within the bound
    int64_t unseen     # no score would rise by more if the lists were walked to their ends
    double spent, next_poll


cdef inline void fetch(const void* start, const void* end, int64_t most_lines) noexcept nogil:
    cdef int64_t at
    for at from 0 <= at < min(<const char*>end - <const char*>start, 64 * most_lines) by 64:
        prefetch(<const char*>start + at)


cdef int64_t needed_score(SparseMeasure measure, double size, double bound) noexcept nogil:
    """What a row of this size must score with a row of Y that is not empty, to be within the bound."""
    cdef const Recipe* recipe = &measure.recipe
    cdef double other, score = 1 - bound
    if size == 0 or bound == INFINITY:
        return 0
    if recipe.formula == HAMMING:
        # 2 total >= size + other - bound, and the least score that this asks for is at other = size - bound.
        bound = (bound * bound if recipe.rooted else bound * (recipe.columns if recipe.share else 1)) * (1 + SLACK)
        bound += size * SLACK
        other = min(max(size - bound, measure.y.least_size), measure.y.greatest_size)
        score = (size - bound + other) / (2 * sqrt(size * other))
    elif recipe.formula == JACCARD and score > 0:
        score = 2 * score / (1 + score)
    return <int64_t>((min(score, 1) - 1e-6) * <double>FULL_SCORE) if score > 1e-6 else 0


def least_needed(SparseMeasure measure, double bound):
    """The least score that any row of X with entries needs."""
    cdef int64_t i, least = FULL_SCORE
    for i in range(measure.n):
        if measure.x.sizes[i]:
            least = min(least, needed_score(measure, measure.x.sizes[i], bound))
    return least


cdef bint walk(Query* query, int64_t level, int64_t floor, int64_t budget) noexcept nogil:
    """Adds the postings that could score `level`, and says whether `budget` of them were enough."""
    cdef uint32_t* scores = query.scores
    cdef uint32_t* met = query.met + query.met_count
    cdef uint32_t row, score, weight
    cdef int64_t k, least, unseen = floor
    cdef Cursor* cursor
    cdef const Posting* at
    cdef const Posting* end
    for k in range(query.lists):
        cursor = query.cursors + k
        if cursor.rest * GREATEST_REST < level:
            unseen = max(unseen, cursor.rest * GREATEST_REST)
            break
        at, end, weight, least = cursor.at, cursor.end, cursor.weight, 0
        if end - at > SHORT_LIST:
            end = at + min(end - at, max(budget, 0))
            least = <uint32_t>(level + cursor.rest - 1) // <uint32_t>cursor.rest
        while at < end and at.rest >= least:
            row = at.number
            score = scores[row]
            scores[row], met[0] = score + weight * at.weight, row
            met += score == 0
            at += 1
        if at < cursor.end:
            unseen = max(unseen, cursor.rest * at.rest)
        budget -= at - cursor.at
        query.spent += LIST_COST + POSTING_COST * (at - cursor.at)
        cursor.at = at
    query.met_count, query.unseen = met - query.met, unseen
    return unseen <= level


cdef int64_t choose(Query* query, int64_t least) noexcept nogil:
    """Picks the rows met that score at least this and are not measured yet, and returns how many they are."""
    cdef const uint32_t* scores = query.scores
    cdef const uint32_t* met = query.met
    cdef uint32_t* chosen = query.chosen
    cdef int32_t* keys = query.keys
    cdef int32_t score, lowest = max(least, 0)
    cdef uint32_t row, first_row = query.first_row
    cdef int64_t k, count = 0
    for k in range(query.met_count):
        row = met[k]
        score = <int32_t>scores[row]
        chosen[count], keys[count] = row, <int32_t>(0U - scores[row])
        count += (score >= lowest) & (row >= first_row)
    query.spent += POSTING_COST / 2 * query.met_count
    return count


cdef int64_t to_front(Query* query, int64_t first, int64_t end, int64_t greatest_key) noexcept nogil:
    """Partitions some of the chosen rows by key, and returns where the greater keys begin."""
    cdef uint32_t* chosen = query.chosen
    cdef int32_t* keys = query.keys
    cdef int64_t k
    for k in range(first, end):
        if keys[k] <= greatest_key:
            chosen[k], chosen[first], keys[k], keys[first] = chosen[first], chosen[k], keys[first], keys[k]
            first += 1
    return first


cdef inline int64_t place_of(const Query* query, int64_t column) noexcept nogil:
    return <uint64_t>column * 0x9E3779B97F4A7C15ULL >> query.shift


cdef double hashed_total(Term term, Query* query, const Row* y) noexcept nogil:
    """As `pair_total`. A merge waits for each comparison before the next, and these look-ups all overlap."""
    cdef int32_t suspects[64]
    cdef const Row* x = &query.x
    cdef int64_t a, b, k, first, count
    cdef double total = 0
    if not query.hashed:
        for a in range(x.count):
            k = place_of(query, x.columns[a])
            query.chains[a], query.places[k] = query.places[k], a + 1
        query.hashed = True
    for first from 0 <= first < y.count by 64:
        count = 0
        for b in range(first, min(first + 64, y.count)):
            suspects[count] = b
            count += query.places[place_of(query, y.columns[b])] != 0
        for k in range(count):
            b = suspects[k]
            a = query.places[place_of(query, y.columns[b])]
            while a and x.columns[a - 1] != y.columns[b]:
                a = query.chains[a - 1]
            if a:
                total += 1 if term == COUNT else one_term(term, x.values[a - 1], y.values, b)
    return total


@cython.final
cdef class Probe(Work):
    """One search of an index. A triangle must have a fixed bound."""
    cdef InvertedIndex index
    cdef SparseMeasure measure
    cdef Request request
    cdef Scratch scratch
    cdef uint32_t* arrays
    cdef int64_t step, wanted, samples, tiles
    cdef int bits
    cdef bint sweeps
    cdef double spent

    def __cinit__(self, InvertedIndex index, SparseMeasure measure, Request request, bint sweeps):
        self.index, self.measure, self.request, self.sweeps = index, measure, request, sweeps
        self.tiles, self.bits = ceil_div(measure.m, TILE), min(int(measure.x.longest).bit_length() + 5, 20)
        self.wanted = request.k + request.skips_diagonal if request.k else 0

    def trial(self, int64_t samples):
        """The mean cost of a query, from this many. The sink needs a row for each."""
        self.samples, self.step = samples, 1
        self.run_queries(samples, 1, None)
        return self.spent / samples

    def search(self, double cost, int workers, progress):
        self.step = min(<int64_t>(1 + 100e3 * self.measure.n / cost), 256)
        self.run_queries(ceil_div(self.measure.n, self.step), threads_for(cost, workers), progress)

    cdef int run_queries(self, int64_t tasks, int workers, object progress) except -1:
        # Queries leave the scores at zero, so that the next call need not clear a number for each row of Y.
        cdef int64_t length = workers * 5 * (self.tiles * TILE + 16) + 16
        arrays = self.index.clean_scores.pop() if self.index.clean_scores else ()
        if len(arrays) < length:
            arrays = np.zeros(length, np.uint32)
        self.arrays = <uint32_t*>aligned(<size_t>cnp.PyArray_DATA(arrays))
        cdef size_t entry_bytes = sizeof(Cursor) + 2 * sizeof(Entry) + sizeof(Posting) + sizeof(int32_t)
        self.scratch = Scratch.__new__(Scratch, workers, (4 << self.bits) + self.measure.x.longest * entry_bytes)
        for worker in range(workers):
            memset(scratch_of(self.scratch, worker), 0, 4 << self.bits)
        self.request.reserve(workers)
        run_tasks(self, tasks, workers, progress)
        self.index.clean_scores.append(arrays)
        return 0

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i, k, stride = self.tiles * TILE + 16
        cdef Query query
        query.worker, query.spent, query.next_poll = worker, 0, 1e6
        query.places, query.shift = <int32_t*>scratch_of(self.scratch, worker), 64 - self.bits
        query.cursors = <Cursor*>(query.places + (1 << self.bits))
        query.scores = self.arrays + worker * 5 * stride
        query.met, query.chosen = query.scores + stride, query.scores + 2 * stride
        query.keys = <int32_t*>query.scores + 3 * stride
        query.peaks = query.keys + stride
        query.coarse = <int16_t*>(query.peaks + self.tiles * LINE)
        for k in range(task * self.step, min((task + 1) * self.step, self.measure.n)):
            i = scrambled(k + 1) % self.measure.n if self.samples else k
            query.x, query.i, query.first_row = self.measure.x.row(i), k, i + 1 if self.request.triangle else 0
            self.answer(&query, self.open_lists(&query, i))
            if self.interrupted(&query):
                break
        if self.samples:
            self.spent += query.spent

    cdef inline bint interrupted(self, Query* query) noexcept nogil:
        if self.request.sink.full:
            self.stop()
            return True
        if query.spent > query.next_poll:
            if self.stopped(query.worker):
                return True
            query.next_poll = query.spent + 1e6
        return False

    cdef int64_t open_lists(self, Query* query, int64_t i) noexcept nogil:
        """Puts a cursor at the head of each list of x, and returns their summed length."""
        cdef Entry* entries = <Entry*>(query.cursors + query.x.count)
        cdef Posting* ranked = <Posting*>(entries + 2 * query.x.count)
        cdef const List* lists = self.index.lists.lists
        cdef const int64_t* starts = self.measure.x.starts
        cdef const Posting* postings = self.index.postings
        cdef int64_t k, start, end, count = 0, length = 0
        query.chains, query.hashed = <int32_t*>(ranked + query.x.count), False
        if self.index.alone:
            ranked = self.index.ranked + starts[i]
            self.look_ahead(i)
        else:
            self.index.rank(&query.x, ranked, entries)
        for k in range(query.x.count):
            if ranked[k].weight:
                start, end = lists[ranked[k].number].start, lists[ranked[k].number + 1].start
                prefetch(postings + start)
                query.cursors[count] = Cursor(
                    &postings[start], &postings[end], ranked[k].weight, ranked[k].rest, ranked[k].number
                )
                count, length = count + (end > start), length + end - start
        query.lists, query.met_count, query.unseen = count, 0, GREATEST_REST * GREATEST_REST
        query.spent += PAIR_COST + query.x.count * (2 if self.index.alone else RANK_COST)
        return length

    cdef void look_ahead(self, int64_t i) noexcept nogil:
        """Fetches the heads of the next row's lists, and the slots of the row after it."""
        cdef const int64_t* starts = self.measure.x.starts
        cdef const Posting* ranked = self.index.ranked
        cdef const List* lists = self.index.lists.lists
        cdef int64_t k, middle = starts[min(i + 2, self.measure.n)]
        for k in range(starts[i + 1], middle):
            prefetch(self.index.postings + lists[ranked[k].number * (ranked[k].weight != 0)].start)
        for k in range(middle, starts[min(i + 3, self.measure.n)]):
            prefetch(lists + ranked[k].number * (ranked[k].weight != 0))

    cdef void answer(self, Query* query, int64_t postings) noexcept nogil:
        cdef int64_t k
        query.bound, query.excess = NAN, 2 * sqrt(query.x.count) * <double>GREATEST_REST + query.x.count + 8
        self.follow_bound(query)
        if self.sweeps and postings > 8 * self.tiles and query.lists <= MOST_SWEPT_LISTS:
            self.sweep(query)
        else:
            self.descend(query, postings)
        self.offer_strangers(query)
        for k in range(query.met_count):
            query.scores[query.met[k]] = 0
        for k in range(query.x.count if query.hashed else 0):
            query.places[place_of(query, query.x.columns[k])] = 0

    cdef void sweep(self, Query* query) noexcept nogil:
        """Takes the best rows as met, and then those that the bound which they give leaves in the running."""
        cdef int64_t k, cut = UNIT, rows = self.measure.m
        cdef const Cursor* cursor
        for k in range(query.lists):
            cursor = query.cursors + min(k + 2, query.lists - 1)
            fetch(cursor.at, cursor.end, 32)
            cursor = query.cursors + k
            if cursor.end - cursor.at >= self.index.crowded_length:
                add_column(query.coarse, self.index.crowded_column(cursor.slot), cursor.weight, rows)
                query.spent += SWEEP_COST * rows
            else:
                add_postings(query.coarse, cursor.at, cursor.end, cursor.weight)
                query.spent += LIST_COST + POSTING_COST / 2 * (cursor.end - cursor.at)
        find_peaks(query.coarse, query.peaks, self.tiles)
        query.unseen, query.excess = 0, query.excess + (query.lists << COARSE)
        if self.wanted:
            cut = <int64_t>max(-first_bound(<const int32_t*>query.peaks, self.tiles * LINE, self.wanted), 1)
            self.meet(query, cut, UNIT)
        self.meet(query, 1, cut)
        memset(query.coarse, 0, rows * sizeof(int16_t))
        query.spent += 2 * SWEEP_COST * rows

    cdef void meet(self, Query* query, int64_t least, int64_t beyond) noexcept nogil:
        least = max(least, query.needed >> COARSE)
        if least >= beyond:
            return
        cdef uint32_t* rows = query.met + query.met_count
        cdef int64_t k, count = collect(query.coarse, query.peaks, self.tiles, least, beyond, rows)
        for k in range(count):
            query.scores[rows[k]] = <uint32_t>query.coarse[rows[k]] << COARSE
        query.met_count, query.spent = query.met_count + count, query.spent + PAIR_COST / 2 * count
        self.settle(query, choose(query, query.needed), 0)

    cdef void descend(self, Query* query, int64_t postings) noexcept nogil:
        cdef int64_t count, floor = max(self.index.floor - 1, 0)
        cdef double pair_cost = PAIR_COST + MERGE_COST * query.x.count
        if not self.wanted:
            walk(query, query.needed, floor, INT64_MAX)
        elif POSTING_COST * postings < 3 * self.wanted * pair_cost:
            walk(query, query.needed if query.needed > FULL_SCORE // 2 else floor, floor, INT64_MAX)
        while query.unseen >= query.needed and query.unseen > floor:
            walk(query, max(query.needed, query.unseen * 3 // 4 - FULL_SCORE // 32), floor, INT64_MAX)
            if query.met_count >= self.wanted and query.unseen >= query.needed and query.unseen > floor:
                self.settle(query, choose(query, query.needed), 0)

        # A pair's shared columns score about 1 / length each, so this step asks for two or three more of them.
        cdef int64_t budget, step = FULL_SCORE * 2LL // (query.x.count + 1) + 1
        while True:
            count = choose(query, query.needed - query.unseen)
            budget = <int64_t>(((count - self.wanted) * pair_cost - LIST_COST * query.lists) / POSTING_COST)
            if query.unseen <= floor or budget < query.met_count:
                break
            if not walk(query, max(query.unseen - step, floor), floor, budget):
                count = choose(query, query.needed - query.unseen)
                break
            step *= 2
        self.settle(query, count, query.unseen)

    cdef inline void follow_bound(self, Query* query) noexcept nogil:
        cdef double bound = row_bound(self.request, query.i)
        if bound != query.bound:
            query.bound, query.needed = bound, needed_score(self.measure, query.x.size, bound)

    cdef void settle(self, Query* query, int64_t count, int64_t allowance) noexcept nogil:
        """Measures the chosen rows that may count if their scores rise by `allowance`. The best go first."""
        cdef int64_t k = 0
        cdef double cut = first_bound(<const int32_t*>query.keys, count, self.wanted) if self.wanted else INFINITY
        if cut < INFINITY:
            k = to_front(query, 0, count, <int64_t>cut)
            self.measure_rows(query, 0, k, query.unseen)
            count = to_front(query, k, count, allowance - query.needed)
        self.measure_rows(query, k, count, allowance if query.needed else query.unseen)

    cdef void measure_rows(self, Query* query, int64_t first, int64_t end, int64_t allowance) noexcept nogil:
        cdef int64_t k, batch
        cdef Row y
        cdef bint by_score = self.measure.recipe.term == COUNT and query.unseen * query.x.count < FULL_SCORE // 2
        for batch from first <= batch < end by BATCH:
            for k in range(batch, min(batch + BATCH, end)):
                prefetch(self.measure.y.sizes + query.chosen[k])
            for k in range(batch, batch if by_score else min(batch + BATCH, end)):
                y = self.measure.y.row(query.chosen[k])
                fetch(y.columns, y.columns + y.count, 8)
                if y.values != NULL:
                    fetch(y.values, y.values + y.count, 8)
            for k in range(batch, min(batch + BATCH, end)):
                if allowance - query.keys[k] >= query.needed:
                    self.consider(query, query.chosen[k], -query.keys[k], allowance)
            if self.interrupted(query):
                return

    cdef inline void consider(self, Query* query, int64_t j, int64_t score, int64_t allowance) noexcept nogil:
        cdef const Recipe* recipe = &self.measure.recipe
        cdef const Row* x = &query.x
        cdef Row y = Row(NULL, NULL, 0, self.measure.y.sizes[j])  # often all that is needed of it
        cdef double scale = sqrt(x.size * y.size) / <double>FULL_SCORE * (1 + SLACK)
        cdef double total = (score + allowance) * scale
        if recipe.term != PRODUCT:
            total = min(total, x.size, y.size)
        if recipe.term == COUNT:
            total = <int64_t>total
        query.spent += PAIR_COST / 2
        cdef vec x_key = splat(x.size), y_key = splat(y.size)
        if recipe.formula == COSINE:
            x_key, y_key = splat(scale), splat(<double>FULL_SCORE / (1 + SLACK))
        if total < lane_of(least_total(recipe, recipe.formula, splat(query.bound), splat(total), x_key, y_key), 0):
            return
        query.scores[j] |= MEASURED
        if recipe.term == COUNT and (query.unseen + query.excess) * scale < 0.99:
            total = <int64_t>((score + query.unseen) * scale)  # the only whole number that the score allows
        else:
            y = self.measure.y.row(j)
            total = hashed_total(recipe.term, query, &y)
            query.spent += PAIR_COST + MERGE_COST * y.count
        query.spent += PAIR_COST / 2
        self.request.offer(query.worker, query.i, j, pair_distance(recipe, x, &y, total))
        self.follow_bound(query)

    cdef void offer_strangers(self, Query* query) noexcept nogil:
        """Offers the rows that share nothing with x. If such a row with entries can count, all lists were walked."""
        cdef int64_t run, at, j, left
        cdef double distance
        cdef Row y
        for run in range(self.index.runs):
            y = self.measure.y.row(self.index.by_size[self.index.run_starts[run]])
            if y.count and query.needed:
                return
            distance, left = pair_distance(&self.measure.recipe, &query.x, &y, 0), self.wanted or INT64_MAX
            if not distance <= query.bound:
                if self.measure.recipe.formula == HAMMING:
                    return
                continue
            for at in range(self.index.run_starts[run], self.index.run_starts[run + 1]):
                j = self.index.by_size[at]
                query.spent += POSTING_COST
                if query.scores[j] == 0 and j >= query.first_row:
                    self.request.offer(query.worker, query.i, j, distance)
                    left, query.spent = left - 1, query.spent + PAIR_COST / 2
                    if left == 0:
                        break
            self.follow_bound(query)
