// fus_sort.h on all the cores of a CPU, by radix.
//
// One pass through memory deals the items into buckets that fit a core's cache, by the leading bits
// in which they differ. Two counting passes then order each bucket by about as many bits as tell
// its items apart, and the few that still tie are sorted in the same way. Every step is stable.
#include "fus_sort.h"

#include <algorithm>
#include <numeric>
#include <type_traits>
#include <vector>

#include "fus_cpu_host.h"

namespace fus::host {
namespace {

constexpr size_t MOST_INSERTED = 24;
constexpr int MOST_DIGIT_BITS = 11, MOST_BIN_BITS = 16;
// A bucket and its spare stay in L2, and the ends of all buckets in the TLB.
constexpr size_t BUCKET_BYTES = 32 << 10, MOST_CACHED_BYTES = 1 << 20, AIMED_BUCKETS = 1024;
constexpr double NANOSECONDS_PER_PASS = 1.5;  // for an item

// ---- Ranks: unsigned integers in the order of the keys

template <class Key> using Rank = std::conditional_t<sizeof(Key) == 4, uint32_t, uint64_t>;

template <class Key> Rank<Key> rank(Key key) {
    constexpr Rank<Key> sign = Rank<Key>(1) << (width_bits<Key> - 1);
    Rank<Key> bits;
    __builtin_memcpy(&bits, &key, sizeof key);
    if constexpr (is_float<Key>) {
        const Rank<Key> negative = -(bits / sign);
        return (bits ^ (negative | sign)) - negative;  // -0 meets 0.
    } else {
        return std::is_signed_v<Key> ? bits ^ sign : bits;
    }
}

// What argsort moves.
template <class Key, class Position> struct Entry {
    Rank<Key> rank;
    Position position;
};

template <class Key, class Position> Rank<Key> rank(Entry<Key, Position> entry) {
    return entry.rank;
}

template <class Key, class Position> struct Numbered {
    const Key* keys;
    Entry<Key, Position> operator[](size_t i) const { return {rank(keys[i]), Position(i)}; }
};

int bit_length(uint64_t x) { return x ? 64 - __builtin_clzll(x) : 0; }

struct Range {
    uint64_t least, greatest;
    int bits() const { return bit_length(greatest - least); }
};

template <class Items> Range range_of(Items items, size_t first, size_t end) {
    auto least = rank(items[first]), greatest = least;
    const auto see = [&](size_t i) {
        least = std::min(least, rank(items[i]));
        greatest = std::max(greatest, rank(items[i]));
    };
    // Compilers vectorise a loop at -O2 only if it leaves no remainder.
    const size_t whole = (end - first) & ~size_t(63);
    for (size_t i = 0; i < whole; ++i) see(first + i);
    for (size_t i = first + whole; i < end; ++i) see(i);
    return {least, greatest};
}

// The place of an item in a range, to so many bits.
template <class Item> struct Prefix {
    decltype(rank(Item())) least;
    int dropped_bits;

    Prefix(Range range, int bits) : least(range.least), dropped_bits(range.bits() - bits) {}
    unsigned operator()(Item item) const { return (rank(item) - least) >> dropped_bits; }
};

// ---- Within the cache

template <class Item> void sort_by_insertion(Item* items, size_t n) {
    for (size_t next = 1; next < n; ++next) {
        const Item item = items[next];
        size_t place = next;
        for (; place && rank(item) < rank(items[place - 1]); --place) {
            items[place] = items[place - 1];
        }
        items[place] = item;
    }
}

template <class Item> __attribute__((noinline)) void
sort_by_prefix(Item* items, Item* spare, size_t n, const Prefix<Item> prefix, int digit_bits) {
    const unsigned digits = 1 << digit_bits;
    uint32_t low[1 << MOST_DIGIT_BITS], high[1 << MOST_DIGIT_BITS];
    std::fill_n(low, digits, 0);
    std::fill_n(high, digits, 0);
    for (size_t i = 0; i < n; ++i) {
        const unsigned both = prefix(items[i]);
        ++low[both & (digits - 1)], ++high[both >> digit_bits];
    }
    std::exclusive_scan(low, low + digits, low, 0u);
    std::exclusive_scan(high, high + digits, high, 0u);
    for (size_t i = 0; i < n; ++i) {
        const Item item = items[i];
        spare[low[prefix(item) & (digits - 1)]++] = item;
    }
    for (size_t i = 0; i < n; ++i) {
        const Item item = spare[i];
        items[high[prefix(item) >> digit_bits]++] = item;
    }
}

template <class Item> void sort_in_cache(Item* items, Item* spare, size_t n) {
    if (n <= MOST_INSERTED) return sort_by_insertion(items, n);
    const Range range = range_of(items, 0, n);
    // With five bits to spare, about one item in fifty ties by chance.
    const int bits = std::min({range.bits(), bit_length(n) + 5, 2 * MOST_DIGIT_BITS});
    if (bits == 0) return;
    const Prefix<Item> prefix(range, bits);
    sort_by_prefix(items, spare, n, prefix, (bits + 1) / 2);
    if (prefix.dropped_bits == 0) return;
    const auto precedes = [](Item a, Item b) { return rank(a) < rank(b); };
    for (Item *first = items, *const last = items + n;;) {
        Item* end = first = std::is_sorted_until(first, last, precedes);
        if (end == last) return;
        const unsigned shared = prefix(*end);
        while (first != items && prefix(first[-1]) == shared) --first;
        while (end != last && prefix(*end) == shared) ++end;
        sort_in_cache(first, spare, end - first);
        first = end;
    }
}

// ---- Through memory

// Cuts n items into parts, and calls `work(part, first, end)` for each on a thread of its own.
// The thread calls a copy, which the compiler knows that no store can change.
template <class Work> void in_parts(size_t n, int parts, const Work& work) {
    int next = 0;
    on_threads(parts, [&] {
        for (int part; (part = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED)) < parts;) {
            Work{work}(part, n * part / parts, n * (part + 1) / parts);
        }
    });
}

template <class Items> Range range_in_parts(Items items, size_t n, int parts) {
    std::vector<Range> ranges(parts);
    in_parts(n, parts, [&](int part, size_t first, size_t end) {
        ranges[part] = range_of(items, first, end);
    });
    return std::accumulate(ranges.begin(), ranges.end(), ranges[0], [](Range a, Range b) {
        return Range{std::min(a.least, b.least), std::max(a.greatest, b.greatest)};
    });
}

// Deals the items into buckets, and gives their bounds. A bucket is a run of fine bins, so that all
// are of a size however the keys are spread, unless one bin alone is too full.
template <class Items, class Item>
std::vector<size_t> deal(Items from, Item* to, size_t n, Range range, int parts) {
    const int bits = std::min({range.bits(), bit_length(n) - 6, MOST_BIN_BITS});
    const Prefix<Item> bin_of(range, bits);
    const size_t bins = size_t(1) << bits;
    std::vector<size_t> counts(parts * bins);
    in_parts(n, parts, [&, from, bin_of](int part, size_t first, size_t end) {
        size_t* const own = &counts[part * bins];
        for (size_t i = first; i < end; ++i) ++own[bin_of(from[i])];
    });

    const size_t aim = std::max(BUCKET_BYTES / sizeof(Item), n / AIMED_BUCKETS);
    std::vector<uint16_t> bucket_of(bins);
    std::vector<size_t> bounds{0}, places(parts);  // by bucket, then by part
    for (size_t bin = 0, before = 0; bin < bins; ++bin) {
        size_t count = 0;
        for (int part = 0; part < parts; ++part) count += counts[part * bins + bin];
        if (count && before > bounds.back() && before + count > bounds.back() + aim) {
            bounds.push_back(before);
            places.resize(bounds.size() * parts);
        }
        bucket_of[bin] = bounds.size() - 1;
        for (int part = 0; part < parts; ++part) {
            places[bucket_of[bin] * parts + part] += counts[part * bins + bin];
        }
        before += count;
    }
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t());

    in_parts(n, parts, [&, from, bin_of](int part, size_t first, size_t end) {
        Item* ends[2 * AIMED_BUCKETS + 2];  // Any two neighbours hold more than the aim.
        for (size_t b = 0; b < bounds.size(); ++b) ends[b] = to + places[b * parts + part];
        const uint16_t* const buckets = bucket_of.data();
        for (size_t i = first; i < end; ++i) {
            const Item item = from[i];
            Item* const place = ends[buckets[bin_of(item)]]++;
            *place = item;
            __builtin_prefetch((const void*)(uintptr_t(place) + 64), 1);
        }
    });
    bounds.push_back(n);
    return bounds;
}

// Sorts `from` into `to`, and hands each stretch of that to `finish` while it is in the cache.
// `spare` has room for n items, and may be where `from` is.
template <class Items, class Item, class Finish>
int sort_items(Items from, Item* to, Item* spare, size_t n, int threads, const Finish& finish) try {
    const auto copy_and_sort = [&](int, size_t first, size_t end) {
        for (size_t i = first; i < end; ++i) to[i] = from[i];
        sort_in_cache(to + first, spare + first, end - first);
        finish(to + first, end - first);
    };
    if (n * sizeof(Item) <= BUCKET_BYTES) return copy_and_sort(0, 0, n), 0;
    const Range range = range_in_parts(from, n, threads);
    if (range.bits() == 0) return in_parts(n, threads, copy_and_sort), 0;  // All are equal.

    const std::vector<size_t> bounds = deal(from, to, n, range, threads);
    size_t next = 1;
    int failure = 0;
    on_threads(threads, [&] {
        Item* own_spare = nullptr;  // That of its largest bucket so far, which is in its cache.
        size_t own_count = 0;
        for (size_t b; (b = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED)) < bounds.size();) {
            Item* const bucket = to + bounds[b - 1];
            const size_t count = bounds[b] - bounds[b - 1];
            if (count > own_count) own_spare = spare + bounds[b - 1], own_count = count;
            if (count * sizeof(Item) <= MOST_CACHED_BYTES) {
                sort_in_cache(bucket, own_spare, count);
                finish(bucket, count);
                continue;
            }
            std::copy_n(bucket, count, own_spare);
            const int share = (threads * count - 1) / n + 1;
            if (const int error = sort_items(own_spare, bucket, own_spare, count, share, finish)) {
                __atomic_store_n(&failure, error, __ATOMIC_RELAXED);
            }
        }
    });
    return failure;
} catch (const std::bad_alloc&) {
    return OUT_OF_MEMORY;
}

int threads_for(long long n) { return threads_worth(n * NANOSECONDS_PER_PASS, n); }

template <class Position, class Key>
int find_order(long long n, const Key* keys, long long* order, void* scratch) {
    using Item = Entry<Key, Position>;
    Item* const entries = static_cast<Item*>(scratch);
    const auto write_positions = [=](const Item* sorted, size_t count) {
        std::transform(sorted, sorted + count, order + (sorted - entries),
                       [](Item entry) { return entry.position; });
    };
    return sort_items(Numbered<Key, Position>{keys}, entries, entries + n, n, threads_for(n),
                      write_positions);
}

template <class Key> bool has_narrow_positions(long long n) {
    return sizeof(Key) == 4 && n <= UINT32_MAX;
}

}  // namespace

template <class Key> long long sort_bytes(long long n, bool argsort) {
    const long long entry_bytes =
        has_narrow_positions<Key>(n) ? sizeof(Entry<Key, uint32_t>) : sizeof(Entry<Key, uint64_t>);
    return argsort ? 2 * n * entry_bytes : 0;
}

template <class Key> int sort(long long n, Key* keys, Key* sorted, void*, CUstream_st*) {
    return sort_items(keys, sorted, keys, n, threads_for(n), [](const Key*, size_t) {});
}

template <class Key>
int argsort(long long n, Key* keys, long long* order, void* scratch, CUstream_st*) {
    if (has_narrow_positions<Key>(n)) return find_order<uint32_t>(n, keys, order, scratch);
    return find_order<uint64_t>(n, keys, order, scratch);
}

}  // namespace fus::host

FUS_INSTANTIATE_SORTS
