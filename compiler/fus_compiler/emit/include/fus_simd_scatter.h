// How a thread scatters rows into a table that other threads share.
//
// An atomic for each scalar would cost ten times the addition. So rows wait in bins, one for each
// lock and the stripes of the table that it guards, and a full bin is emptied under its lock. Busy
// rows would still keep threads waiting, so the first rows to come get places of their own.
#ifndef FUS_SIMD_SCATTER_H
#define FUS_SIMD_SCATTER_H

#include <sched.h>
#include <stdlib.h>

#include "fus_scatter_ops.h"
#include "fus_simd.h"
#include "fus_stretch.h"

namespace fus::simd {
namespace {

// Takes rows of Width scalars of type T, each at the index of its first scalar in a table of Total.
// Two rows are the same or do not overlap. All have reached the table when the sink is destroyed.
template <class T, class Op, int Width, class Total = T> class Sink {
public:
    Sink(Total* table, const Stretch& stretch) : table(table), locks(stretch.locks) {
        if (locks) waiting = static_cast<Waiting*>(malloc(sizeof(Waiting)));
        if (!waiting) return;
        for (auto& place : waiting->places) place.index = NONE;
        for (int& count : waiting->counts) count = 0;
    }

    Sink(const Sink&) = delete;

    ~Sink() {
        if (!waiting) return;
        for (int bin = 0; bin < LOCK_COUNT; ++bin) empty(bin);
        for (const auto& place : waiting->places) {
            if (place.index != NONE) apply(&place, 1);
        }
        free(waiting);
    }

    template <class Indices, class M, class... Vectors>
    FUS_SIMD void deposit(Indices indices, M wanted, Vectors... scalars) {
        static_assert(sizeof...(Vectors) == Width);
        for (int lane = 0; lane < lanes_of<M>; ++lane) {
            if (wanted[lane]) take({indices[lane], {scalars[lane]...}});
        }
    }

private:
    template <class Entry> struct Row {
        long long index;
        Entry scalars[Width];
    };

    static constexpr long long NONE = -1;
    static constexpr int PLACES = 1024, BIN_ROWS = 128, STRIPE_SCALARS = 1024;

    struct Waiting {
        Row<Total> places[PLACES];
        int counts[LOCK_COUNT];
        Row<T> bins[LOCK_COUNT][BIN_ROWS + 1];  // The odd length spreads them over the cache's sets.
    };

    Total* const table;
    Lock* const locks;
    Waiting* waiting = nullptr;  // Null if this thread is alone, or found no memory.

    static FUS_SIMD int bin_of(long long index) { return wrapping(index) / STRIPE_SCALARS % LOCK_COUNT; }

    template <class Entry> static FUS_SIMD void combine(Total* totals, const Row<Entry>& row) {
        for (int k = 0; k < Width; ++k) totals[k] = Op::combine(totals[k], Total(row.scalars[k]));
    }

    FUS_SIMD void take(const Row<T> row) {
        if (!locks) return combine(table + row.index, row);
        if (!waiting) return apply(&row, 1);
        Row<Total>& place = waiting->places[unsigned(row.index) / Width % PLACES];
        if (place.index == row.index) return combine(place.scalars, row);
        if (place.index == NONE) {
            place.index = row.index;
            for (int k = 0; k < Width; ++k) place.scalars[k] = row.scalars[k];
            return;
        }
        const int bin = bin_of(row.index);
        waiting->bins[bin][waiting->counts[bin]] = row;
        if (++waiting->counts[bin] == BIN_ROWS) empty(bin);
    }

    void empty(int bin) {
        if (const int count = std::exchange(waiting->counts[bin], 0)) apply(waiting->bins[bin], count);
    }

    // The rows belong to one bin.
    template <class Entry> FUS_SIMD_CALL void apply(const Row<Entry>* rows, int count) {
        bool* const taken = &locks[bin_of(rows->index)].taken;
        while (__atomic_test_and_set(taken, __ATOMIC_ACQUIRE)) sched_yield();
        for (int i = 0; i < count; ++i) combine(table + rows[i].index, rows[i]);
        __atomic_clear(taken, __ATOMIC_RELEASE);
    }
};

}  // namespace
}  // namespace fus::simd

#endif
