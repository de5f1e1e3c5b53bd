// How a thread scatters rows into a table that other threads share.
//
// An atomic for each scalar would cost many times the addition. So the table is cut into pages,
// which are dealt out to the locks. Rows wait in a bin for each lock, and a full bin is emptied
// under it. A bin whose rows crowd into one page keeps a copy of that page, which needs no lock.
#ifndef FUS_SIMD_SCATTER_H
#define FUS_SIMD_SCATTER_H

#include <sched.h>
#include <stdlib.h>

#include "fus_scatter_ops.h"
#include "fus_simd.h"
#include "fus_stretch.h"

namespace fus::simd {
namespace {

class Holding {
public:
    explicit Holding(Lock& lock) : lock(lock) {
        while (__atomic_test_and_set(&lock.taken, __ATOMIC_ACQUIRE)) sched_yield();
    }
    ~Holding() { __atomic_clear(&lock.taken, __ATOMIC_RELEASE); }

private:
    Lock& lock;
};

// Takes rows of Width scalars of type T, each at the index of its first scalar in a table of Total.
// Two rows are the same or do not overlap. All have reached the table when the sink is destroyed.
template <class T, class Op, int Width, class Total = T> class Sink {
public:
    Sink(Total* table, const Stretch& stretch) : table(table), locks(stretch.locks) {
        if (locks) bins = static_cast<Bin*>(malloc(LOCK_COUNT * sizeof(Bin)));
        for (int i = 0; bins && i < LOCK_COUNT; ++i) bins[i].page = NO_PAGE, bins[i].count = 0;
    }

    Sink(const Sink&) = delete;

    ~Sink() {
        for (int i = 0; bins && i < LOCK_COUNT; ++i) {
            if (bins[i].count) apply(bins[i].rows, bins[i].count);
            return_page(bins[i]);
        }
        free(bins);
    }

    template <class Indices, class M, class... Vectors>
    FUS_SIMD void deposit(Indices indices, M wanted, Vectors... scalars) {
        static_assert(sizeof...(Vectors) == Width);
        for (int lane = 0; lane < lanes_of<M>; ++lane) {
            if (wanted[lane]) take({size_t(indices[lane]), {scalars[lane]...}});
        }
    }

private:
    static constexpr size_t BIN_ROWS = 128, PAGE_SCALARS = 1024, NO_PAGE = ~size_t();
    static constexpr size_t SAMPLE = 8, LEAST_CROWD = 7;  // of a bin's latest rows
    // A row belongs to the page in which it starts.
    static constexpr size_t COPY_SCALARS = PAGE_SCALARS + Width - 1;

    struct Row {
        size_t index;
        T scalars[Width];

        FUS_SIMD size_t page() const { return index / PAGE_SCALARS; }
        FUS_SIMD void combine_into(Total* totals) const {
#pragma GCC unroll 16
            for (int k = 0; k < Width; ++k) totals[k] = Op::combine(totals[k], Total(scalars[k]));
        }
    };

    struct Bin {
        size_t page, count;
        Row rows[BIN_ROWS];
        Total copy[COPY_SCALARS];  // All that has come for `page` since it was kept.
    };

    Total* const table;
    Lock* const locks;
    Bin* bins = nullptr;  // Null if this thread is alone, or found no memory.

    FUS_SIMD void take(const Row row) {
        if (!locks) return row.combine_into(table + row.index);
        if (!bins) return apply_alone(row);
        Bin& bin = bins[row.page() % LOCK_COUNT];
        if (bin.page == row.page()) return row.combine_into(bin.copy + row.index % PAGE_SCALARS);
        bin.rows[bin.count] = row;
        if (++bin.count == BIN_ROWS) empty(bin);
    }

    FUS_SIMD_CALL void empty(Bin& bin) {
        apply(bin.rows, std::exchange(bin.count, 0));
        const size_t page = bin.rows[BIN_ROWS - 1].page();
        size_t crowd = 0;
        for (size_t i = BIN_ROWS - SAMPLE; i < BIN_ROWS; ++i) crowd += bin.rows[i].page() == page;
        if (crowd < LEAST_CROWD) return;
        return_page(bin);
        bin.page = page;
        for (Total& total : bin.copy) total = Op::template identity<Total>();
    }

    FUS_SIMD_CALL void apply_alone(Row row) { apply(&row, 1); }

    // The rows belong to one bin.
    void apply(const Row* rows, size_t count) {
        for (size_t i = 0; i < count; ++i) __builtin_prefetch(table + rows[i].index, 1);
        const Holding holding(locks[rows->page() % LOCK_COUNT]);
        for (size_t i = 0; i < count; ++i) rows[i].combine_into(table + rows[i].index);
    }

    // What still is the identity may be another page's, or beyond the table, so it goes nowhere.
    void return_page(Bin& bin) {
        if (bin.page == NO_PAGE) return;
        const Holding holding(locks[bin.page % LOCK_COUNT]);
        Total* const targets[] = {bin.copy, table + bin.page * PAGE_SCALARS};
        for (size_t i = 0; i < COPY_SCALARS; ++i) {
            Total& target = targets[bin.copy[i] != Op::template identity<Total>()][i];
            target = Op::combine(target, bin.copy[i]);
        }
    }
};

}  // namespace
}  // namespace fus::simd

#endif
