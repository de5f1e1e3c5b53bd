// A stable merge sort. The host defines Key, THREADS, EACH, and ORDERS, which is 1 for an argsort.
//
// Each work-group sorts a tile; then each pass merges pairs of runs, a tile at a time.
// In a merge a key's new place is its old one, plus the keys of the other run that go before it.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define TILE (THREADS * EACH)
#define FOR_EACH(i, count)                                                                       \
    _Pragma("unroll") for (int turn = 0, i = get_local_id(0); turn < EACH; ++turn, i += THREADS) \
        if (i < count)
#define SHIFT(array) array += array##_at / sizeof *array

static inline bool precedes(Key a, Key b) { return a < b || (a == a && b != b); }

// How many keys of a run go before this one. Among equals, those of the earlier run do.
static inline int rank(Key key, local const Key* run, int length, bool is_earlier) {
    int low = 0, high = length;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (is_earlier ? !precedes(key, run[middle]) : precedes(run[middle], key)) low = middle + 1;
        else high = middle;
    }
    return low;
}

// How many of the first `taken` keys of a merge come from its earlier run.
static inline long from_earlier(global const Key* earlier, long earlier_length, long later_length,
                                long taken) {
    long low = max(taken - later_length, 0L), high = min(taken, earlier_length);
    while (low < high) {
        const long middle = (low + high) / 2;
        if (precedes(earlier[earlier_length + taken - 1 - middle], earlier[middle])) high = middle;
        else low = middle + 1;
    }
    return low;
}

// `sorted` may be `keys`.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void fus_sort_tiles(
    global const Key* keys, ulong keys_at, global Key* sorted, ulong sorted_at, global long* order,
    ulong order_at, long n) {
    SHIFT(keys), SHIFT(sorted), SHIFT(order);
    local Key tile[TILE];
    local ushort origins[TILE];
    const long first = (long)get_group_id(0) * TILE;
    const int count = min(n - first, (long)TILE);
    FOR_EACH(i, count) tile[i] = keys[first + i], origins[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);

    _Pragma("unroll 1") for (int length = 1; length < TILE; length *= 2) {
        Key held[EACH];
        ushort held_origins[EACH], places[EACH];
        FOR_EACH(i, count) {
            const int other = (i & -length) ^ length, before = i & length;
            held[turn] = tile[i], held_origins[turn] = origins[i];
            const int others = min(count - other, length);
            places[turn] = i - before + rank(tile[i], tile + other, others, before);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_EACH(i, count) {
            tile[places[turn]] = held[turn];
            if (ORDERS) origins[places[turn]] = held_origins[turn];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    FOR_EACH(i, count) {
        sorted[first + i] = tile[i];
        if (ORDERS) order[first + i] = first + origins[i];
    }
}

// Runs of this `length`, a multiple of TILE, become runs of twice that.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void fus_merge_runs(
    global const Key* keys, ulong keys_at, global const long* order, ulong order_at,
    global Key* merged, ulong merged_at, global long* merged_order, ulong merged_order_at, long n,
    long length) {
    SHIFT(keys), SHIFT(order), SHIFT(merged), SHIFT(merged_order);
    local Key tile[TILE];
    local long cuts[2];
    const long first = (long)get_group_id(0) * TILE, pair = first & -(2 * length);
    const long earlier_length = min(n - pair, length);
    const long later_length = min(n - pair - earlier_length, length);
    const int count = min(n - first, (long)TILE), thread = get_local_id(0);
    if (thread < 2) {
        const long taken = first - pair + thread * count;
        cuts[thread] = from_earlier(keys + pair, earlier_length, later_length, taken);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // The tile holds `split` keys of the earlier run, and then those of the later.
    const int split = cuts[1] - cuts[0];
    const long earlier = pair + cuts[0], later = first + earlier_length - cuts[1];
    FOR_EACH(i, count) tile[i] = keys[(i < split ? earlier : later) + i];
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH(i, count) {
        const bool is_later = i >= split;
        const int own = is_later ? i - split : i, others = is_later ? split : count - split;
        local const Key* const other = tile + (is_later ? 0 : split);
        const long to = first + own + rank(tile[i], other, others, is_later);
        merged[to] = tile[i];
        if (ORDERS) merged_order[to] = order[(is_later ? later : earlier) + i];
    }
}
