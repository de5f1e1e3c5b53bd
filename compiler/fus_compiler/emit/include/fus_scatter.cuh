// How a block scatters rows into a table.
//
// Atomics on one address take turns across the whole GPU, so a warp first merges its equal indices,
// and keeps recent rows in a direct-mapped cache in shared memory. Rows that leave it go out with
// neighbouring lanes on neighbouring scalars, since L2 serves a whole sector at a time.
#ifndef FUS_SCATTER_CUH
#define FUS_SCATTER_CUH

#include "fus_device.cuh"
#include "fus_scatter_ops.h"

namespace fus {

// ---- Atomics

template <class T> FUS_DEVICE void combine_atomically(Add, T* target, T value) {
    atomicAdd(reinterpret_cast<typename Wrapping<T>::Type*>(target), wrapping(value));
}

template <bool Least, class T>
FUS_DEVICE void combine_atomically(Extreme<Least> op, T* target, T value) {
    if constexpr (is_float<T>) {
        // A positive float compares with any other as a signed integer does; a negative one as
        // an unsigned integer does, reversed.
        const auto bits = op.bits_of(value);
        const auto reversed = wrapping(bits);
        if (bits >= 0) combine_atomically(op, (decltype(+bits)*)target, bits);
        else combine_atomically(Extreme<!Least>{}, (decltype(+reversed)*)target, reversed);
    } else if constexpr (Least) {
        atomicMin(target, value);
    } else {
        atomicMax(target, value);
    }
}

template <int Count, class Op, class Total, class T>
FUS_DEVICE void combine_into(Total* table, size_t index, const T* scalars) {
    for (int k = 0; k < Count; ++k) combine_atomically(Op{}, table + index + k, Total(scalars[k]));
}

// A table of sums, each of which is `recent + settled`. A float that took every addend would lose
// their low bits, and a table of doubles outgrows L2 twice as soon. So now and then an addition
// moves the float into the double, and no float holds more than a few dozen addends.
struct SplitSums {
    float* recent;
    double* settled;
};

template <int Count, class Op>
FUS_DEVICE void combine_into(SplitSums table, size_t index, const float* scalars) {
    static_assert(std::is_same_v<Op, Add>);
    constexpr unsigned MEAN_ADDENDS = 64;
    // A float atomic flushes subnormals to zero, and no sum of larger addends than this is one.
    constexpr float SMALLEST_ADDEND = 0x1p-102f;
    bool settles = noise() <= ~0u / MEAN_ADDENDS;
    for (int k = 0; k < Count; ++k) settles |= scalars[k] != 0 && abs(scalars[k]) < SMALLEST_ADDEND;
    if (!settles) return combine_into<Count, Add>(table.recent, index, scalars);
    for (int k = 0; k < Count; ++k) {
        const double recent = atomicExch(table.recent + index + k, 0.0f);
        atomicAdd(table.settled + index + k, recent + scalars[k]);
    }
}

// ---- The sink

// Takes rows of Width scalars, each at the index of its first scalar in a table: a pointer to T or
// to a wider type, or SplitSums. Every thread of the block makes every call. mapping/sinks.py
// chooses Slots, and knows the bytes that follow Offset; a block of several warps needs none.
template <class T, class Op, int Width, unsigned Slots, size_t Offset, int Threads> class Sink {
public:
    struct Row {
        T scalars[Width];
    };

    // The cache starts with the table's first rows, so a small table never misses.
    static FUS_DEVICE void open() {
        if constexpr (Threads == WARP) {
            for (unsigned tag = lane() * Width; tag < Slots * Width; tag += WARP * Width) {
                tags()[slot_of(tag)] = tag;
                for (int k = 0; k < Width; ++k) row_in(slot_of(tag))[k] = identity();
            }
            __syncwarp();
        }
    }

    template <class Table>
    static FUS_DEVICE void deposit(Table table, long long index, bool wanted, Row row) {
        const bool cached = Threads == WARP && wrapping(index) < NONE;
        if (wanted && !cached) combine_into<Width, Op>(table, index, row.scalars);
        if constexpr (Threads == WARP) {
            deposit_in_cache(table, wanted && cached ? unsigned(index) : NONE, row);
            __syncwarp();
        }
    }

    template <class Table> static FUS_DEVICE void close(Table table) {
        if constexpr (Threads == WARP) write_back(table, 0, Slots);
    }

private:
    static constexpr unsigned WARP = 32, ALL = ~0u;
    static constexpr unsigned NONE = ~0u;  // A row's tag is its index, if that is less than this.
    static constexpr unsigned PITCH = Width | 1;  // Lanes then meet in no bank.
    // Shared memory has atomics of its own for these.
    static constexpr bool NATIVE = !is_float<T> && sizeof(T) == 4;
    // Slots for rows on their way out, and how many rows are too few to be worth that detour.
    static constexpr unsigned QUEUE = Width > 1 ? WARP : 0, FEW_ROWS = 8;
    static_assert(Threads >= WARP && (Slots & (Slots - 1)) == 0);

    static FUS_DEVICE T identity() { return Op::template identity<T>(); }
    static FUS_DEVICE unsigned lane() { return threadIdx.x % WARP; }
    static FUS_DEVICE unsigned lanes_before() { return (1u << lane()) - 1; }
    static FUS_DEVICE unsigned* tags() { return (unsigned*)(shared_memory() + Offset); }
    static FUS_DEVICE T* row_in(unsigned slot) {
        return (T*)(tags() + Slots + QUEUE) + slot * PITCH;
    }

    // The first Slots rows do not collide. Later runs of rows are rotated, and differently in each
    // block, so that two busy rows collide in few blocks.
    static FUS_DEVICE unsigned slot_of(unsigned tag) {
        static_assert(Width <= 16);
        constexpr unsigned run = Slots * (Width > 4 ? 16 : Width > 1 ? 4 : 1);
        const unsigned salt = (2 * blockIdx.x + 1) * 0x9E3779B1u;
        return (tag / (Width & -Width) + tag / run * salt / (ALL / Slots + 1)) % Slots;
    }

    template <class Table>
    static FUS_DEVICE void deposit_in_cache(Table table, unsigned tag, Row row) {
        const unsigned slot = slot_of(tag), held = tags()[slot];
        if constexpr (NATIVE) {
            if (tag == held) combine_into<Width, Op>(row_in(slot), 0, row.scalars), tag = NONE;
            if (!__any_sync(ALL, tag != NONE)) return;
        }
        const unsigned peers = __match_any_sync(ALL, tag);
        merge(tag == NONE ? 0 : peers, row);
        if (peers & lanes_before()) tag = NONE;

        // Of the rows that want a slot, one gets it. The others leave, and so does the one before.
        __syncwarp();
        if (tag != NONE && tag != held) atomicExch(tags() + slot, tag);
        __syncwarp();
        if (tags()[slot] == tag) {
            bool is_empty = true;
            for (int k = 0; k < Width; ++k) {
                const T before = row_in(slot)[k];
                row_in(slot)[k] = Op::combine(tag == held ? before : identity(), row.scalars[k]);
                row.scalars[k] = before;
                is_empty &= before == identity();
            }
            tag = tag == held || is_empty ? NONE : held;
        }
        send(table, tag, row);
    }

    // Combines the rows of peers in the first of them. Each round doubles the run of peers that a
    // lane has combined, and `next` follows that run. Its -1 names the last lane, whose own is -1.
    static FUS_DEVICE void merge(unsigned peers, Row& row) {
        int next = __ffs(peers & ~1u << lane()) - 1;
#pragma unroll
        for (unsigned run = 1; run < WARP; run *= 2) {
            if (!__any_sync(ALL, next >= 0)) return;
            for (int k = 0; k < Width; ++k) {
                const T theirs = __shfl_sync(ALL, row.scalars[k], next);
                if (next >= 0) row.scalars[k] = Op::combine(row.scalars[k], theirs);
            }
            next = __shfl_sync(ALL, next, next);
        }
    }

    template <class Table> static FUS_DEVICE void send(Table table, unsigned tag, const Row& row) {
        const unsigned senders = QUEUE ? __ballot_sync(ALL, tag != NONE) : 0;
        if (__popc(senders) <= FEW_ROWS) {
            if (tag != NONE) combine_into<Width, Op>(table, tag, row.scalars);
            return;
        }
        if (tag != NONE) {
            const unsigned place = Slots + __popc(senders & lanes_before());
            tags()[place] = tag;
            for (int k = 0; k < Width; ++k) row_in(place)[k] = row.scalars[k];
        }
        __syncwarp();
        write_back(table, Slots, __popc(senders));
    }

    // What still is the identity stays here, since its row may lie beyond the table.
    template <class Table>
    static FUS_DEVICE void write_back(Table table, unsigned first_slot, unsigned count) {
#pragma unroll 1
        for (unsigned i = lane(); i < count * Width; i += WARP) {
            const unsigned slot = first_slot + i / Width, k = i % Width;
            const T scalar = row_in(slot)[k];
            if (scalar != identity()) combine_into<1, Op>(table, size_t(tags()[slot]) + k, &scalar);
        }
    }
};

// The same for a table of so few scalars that each lane of the warp can have a copy.
template <class T, class Op, int Width, unsigned Size, size_t Offset> class CopiedSink {
public:
    struct Row {
        T scalars[Width];
    };

    static FUS_DEVICE void open() {
        for (unsigned i = 0; i < Size; ++i) entry(i, threadIdx.x) = Op::template identity<T>();
    }

    template <class Table> static FUS_DEVICE void deposit(Table, long long index, bool wanted, Row row) {
        for (int k = 0; k < Width && wanted; ++k) {
            T& own = entry(unsigned(index) + k, threadIdx.x);
            own = Op::combine(own, row.scalars[k]);
        }
    }

    // Each lane gathers some scalars' copies, starting with its own so that lanes meet in no bank.
    template <class Table> static FUS_DEVICE void close(Table table) {
        __syncwarp();
        for (unsigned i = threadIdx.x; i < Size; i += WARP) {
            T total = entry(i, threadIdx.x);
            for (unsigned turn = 1; turn < WARP; ++turn) {
                total = Op::combine(total, entry(i, (threadIdx.x + turn) % WARP));
            }
            combine_into<1, Op>(table, i, &total);
        }
        __syncwarp();
    }

private:
    static constexpr unsigned WARP = 32;

    static FUS_DEVICE T& entry(unsigned scalar, unsigned lane) {
        return reinterpret_cast<T*>(shared_memory() + Offset)[scalar * WARP + lane];
    }
};

}  // namespace fus

#endif
