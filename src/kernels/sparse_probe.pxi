# Searches the inverted index, one row of X at a time.
#
# A query walks its lists until what is left unseen could not bring a row within the bound by itself. The rows that it
# met are measured if their scores and the unseen part together are enough. Walking on shrinks that part, so a query
# walks on for as long as that is cheaper than measuring. A top-k goes down in stages, as its bound comes from the rows
# met so far. Costs are nanoseconds.

cdef double POSTING_COST = 1.5, LIST_COST = 8, RANK_COST = 12, PAIR_COST = 20, MERGE_COST = 3
cdef uint32_t MEASURED = 0x80000000U  # in a score, which it makes negative

cdef struct Cursor:
    const Posting* at
    const Posting* end
    int64_t weight, rest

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
    double bound
    int64_t needed     # no row that scores less is within the bound
    int64_t unseen     # no score would rise by more if the lists were walked to their ends
    double spent, next_poll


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
            end, least = at + min(end - at, max(budget, 0)), (<uint32_t>(level + cursor.rest - 1)) // <uint32_t>cursor.rest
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


@cython.final
cdef class Probe(Work):
    """One search of an index. A triangle must have a fixed bound."""
    cdef InvertedIndex index
    cdef SparseMeasure measure
    cdef Sink sink
    cdef Scratch scratch
    cdef uint32_t* arrays
    cdef int64_t step, wanted, samples
    cdef double spent

    def __cinit__(self, InvertedIndex index, SparseMeasure measure, Sink sink):
        self.index, self.measure, self.sink = index, measure, sink
        self.wanted = sink.wanted + sink.skips_diagonal if sink.wanted else 0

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
        cdef int64_t length = workers * 4 * (self.measure.m + 16)
        arrays = self.index.clean_scores.pop() if self.index.clean_scores else ()
        if len(arrays) < length:
            arrays = np.zeros(length, np.uint32)
        self.arrays = <uint32_t*>cnp.PyArray_DATA(arrays)
        cdef size_t entry_bytes = sizeof(Cursor) + 2 * sizeof(Entry) + sizeof(Posting)
        self.scratch = Scratch.__new__(Scratch, workers, self.measure.x.longest * entry_bytes)
        self.sink.reserve(workers)
        run_tasks(self, tasks, workers, progress)
        self.index.clean_scores.append(arrays)
        return 0

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i, k, stride = self.measure.m + 16
        cdef Query query
        query.worker, query.spent, query.next_poll = worker, 0, 1e6
        query.cursors = <Cursor*>scratch_of(self.scratch, worker)
        query.scores = self.arrays + worker * 4 * stride
        query.met, query.chosen = query.scores + stride, query.scores + 2 * stride
        query.keys = <int32_t*>query.scores + 3 * stride
        for k in range(task * self.step, min((task + 1) * self.step, self.measure.n)):
            i = scrambled(k + 1) % self.measure.n if self.samples else k
            query.x, query.i, query.first_row = self.measure.x.row(i), k, i + 1 if self.sink.triangle else 0
            self.answer(&query, self.open_lists(&query, i))
            if self.interrupted(&query):
                break
        if self.samples:
            self.spent += query.spent

    cdef inline bint interrupted(self, Query* query) noexcept nogil:
        if self.sink.full:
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
        if self.index.alone:
            ranked = self.index.ranked + starts[i]
            for k in range(starts[i + 1], starts[min(i + 2, self.measure.n)]):
                prefetch(lists + self.index.ranked[k].number * (self.index.ranked[k].weight != 0))
        else:
            self.index.rank(&query.x, ranked, entries)
        for k in range(query.x.count):
            if ranked[k].weight:
                start, end = lists[ranked[k].number].start, lists[ranked[k].number + 1].start
                prefetch(postings + start)
                query.cursors[count] = Cursor(&postings[start], &postings[end], ranked[k].weight, ranked[k].rest)
                count, length = count + (end > start), length + end - start
        query.lists, query.met_count, query.unseen = count, 0, GREATEST_REST * GREATEST_REST
        query.spent += PAIR_COST + query.x.count * (2 if self.index.alone else RANK_COST)
        return length

    cdef void answer(self, Query* query, int64_t postings) noexcept nogil:
        cdef int64_t k, count, floor = max(self.index.floor - 1, 0)
        cdef double pair_cost = PAIR_COST + MERGE_COST * query.x.count
        query.bound = NAN
        self.follow_bound(query)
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
        self.offer_strangers(query)
        for k in range(query.met_count):
            query.scores[query.met[k]] = 0

    cdef inline void follow_bound(self, Query* query) noexcept nogil:
        cdef double bound = row_bound(self.sink, query.i)
        if bound != query.bound:
            query.bound, query.needed = bound, needed_score(self.measure, query.x.size, bound)

    cdef void settle(self, Query* query, int64_t count, int64_t allowance) noexcept nogil:
        """Measures the chosen rows that may count if their scores rise by `allowance`. The best go first."""
        cdef int64_t k
        cdef double cut = first_bound(<const int32_t*>query.keys, count, self.wanted) if self.wanted else INFINITY
        if cut < INFINITY:
            for k in range(count):
                if query.keys[k] <= cut:
                    self.consider(query, query.chosen[k], -query.keys[k], query.unseen)
                    query.keys[k] = INT32_MAX
        for k in range(count):
            if allowance - query.keys[k] >= query.needed:
                self.consider(query, query.chosen[k], -query.keys[k], allowance if query.needed else query.unseen)
                if self.interrupted(query):
                    return

    cdef inline void consider(self, Query* query, int64_t j, int64_t score, int64_t allowance) noexcept nogil:
        cdef const Recipe* recipe = &self.measure.recipe
        cdef const Row* x = &query.x
        cdef Row y = self.measure.y.row(j)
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
        # Rounding up adds less than this to a score, so a count is often known without looking at the rows.
        cdef double excess = 2 * sqrt(x.size) * <double>GREATEST_REST + x.size + 8
        if recipe.term == COUNT and (query.unseen + excess) * scale < 0.99:
            total = <int64_t>(score * scale)
        else:
            total = pair_total(recipe.term, x, &y)
            query.spent += MERGE_COST / 2 * (x.count + y.count)
        query.spent += PAIR_COST / 2
        self.sink.offer(query.worker, query.i, j, pair_distance(recipe, x, &y, total))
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
                    self.sink.offer(query.worker, query.i, j, distance)
                    left, query.spent = left - 1, query.spent + PAIR_COST / 2
                    if left == 0:
                        break
            self.follow_bound(query)
