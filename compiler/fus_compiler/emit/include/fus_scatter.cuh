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

template <class T> FUS_DEVICE void combine_atomically(Add, T* target, T value) {
    atomicAdd(reinterpret_cast<typename Wrapping<T>::Type*>(target), wrapping(value));
}

template <bool Least, class T> FUS_DEVICE void combine_atomically(Extreme<Least>, T* target, T value) {
    if constexpr (is_float<T>) {
        // A positive float compares with any other as a signed integer does; a negative one as
        // an unsigned integer does, reversed.
        const auto bits = Extreme<Least>::bits_of(value);
        if (bits >= 0) {
            combine_atomically(Extreme<Least>{}, (decltype(+bits)*)target, bits);
        } else {
            combine_atomically(Extreme<!Least>{}, (decltype(wrapping(bits))*)target, wrapping(bits));
        }
    } else if constexpr (Least) {
        atomicMin(target, value);
    } else {
        atomicMax(target, value);
    }
}

// Takes rows of Width scalars of type T, each at the index of its first scalar in a table, whose
// own type may be wider. Every thread of the block makes every call. mapping/sinks.py chooses Slots
// and knows the bytes that follow Offset. A block of several warps needs none, and merges nothing.
template <class T, class Op, int Width, unsigned Slots, size_t Offset, int Threads> class Sink {
public:
    struct Row {
        T scalars[Width];
    };

    static FUS_DEVICE void open() {
        if constexpr (Threads == WARP) {
            for (unsigned slot = lane(); slot < Slots; slot += WARP) tags()[slot] = NONE;
            __syncwarp();
        }
    }

    template <class Total>
    static FUS_DEVICE void deposit(Total* table, long long index, bool wanted, Row row) {
        if constexpr (Threads == WARP) {
            deposit_in_cache(table, wanted ? Tag(index) : NONE, row);
            __syncwarp();
        } else if (wanted) {
            for (int k = 0; k < Width; ++k) {
                combine_atomically(Op{}, table + index + k, Total(row.scalars[k]));
            }
        }
    }

    template <class Total> static FUS_DEVICE void close(Total* table) {
        if constexpr (Threads == WARP) write_back(table, 0, Slots);
    }

private:
    using Tag = unsigned long long;
    static constexpr Tag NONE = ~Tag();
    static constexpr unsigned WARP = 32, ALL = ~0u;
    static constexpr unsigned PITCH = Width | 1;  // Lanes then meet in no bank.
    static constexpr unsigned QUEUE = Width > 1 ? WARP : 0;  // Slots for rows on their way out.
    // Shared memory has atomics of its own for these.
    static constexpr bool NATIVE = !is_float<T> && sizeof(T) == 4;
    static_assert(Threads >= WARP && (Slots & (Slots - 1)) == 0);

    static FUS_DEVICE unsigned lane() { return threadIdx.x % WARP; }
    static FUS_DEVICE Tag* tags() { return reinterpret_cast<Tag*>(shared_memory() + Offset); }
    static FUS_DEVICE T* row_in(unsigned slot) {
        return reinterpret_cast<T*>(tags() + Slots + QUEUE) + slot * PITCH;
    }

    // A table of at most Slots rows has no collisions. In a larger one each run of Slots rows is
    // rotated, and differently in each block, so that two busy rows collide in few blocks.
    static FUS_DEVICE unsigned slot_of(Tag tag) {
        const unsigned row = unsigned(tag) / Width, salt = (2 * blockIdx.x + 1) * 0x9E3779B1u;
        return (row + row / Slots * salt / (ALL / Slots + 1)) % Slots;
    }

    template <class Total> static FUS_DEVICE void deposit_in_cache(Total* table, Tag tag, Row row) {
        const unsigned slot = slot_of(tag);
        const Tag held = tags()[slot];
        T* const cached = row_in(slot);
        if constexpr (NATIVE) {
            if (tag != NONE && tag == held) {
                for (int k = 0; k < Width; ++k) combine_atomically(Op{}, cached + k, row.scalars[k]);
                tag = NONE;
            }
            if (!__any_sync(ALL, tag != NONE)) return;
        }
        if (!merge(tag, row)) tag = NONE;
        if (tag != NONE && tag == held) {
            for (int k = 0; k < Width; ++k) cached[k] = Op::combine(cached[k], row.scalars[k]);
            tag = NONE;
        }
        if (!__any_sync(ALL, tag != NONE)) return;

        // One of the lanes that want a slot trades its row for the one there.
        __syncwarp();
        if (tag != NONE && atomicCAS(tags() + slot, held, tag) == held) {
            tag = held;
            for (int k = 0; k < Width; ++k) {
                const T leaving = cached[k];
                cached[k] = row.scalars[k];
                row.scalars[k] = leaving;
            }
        }
        send(table, tag, row);
    }

    // Combines the rows with equal tags in the first lane that has one, and says if this is it.
    static FUS_DEVICE bool merge(Tag tag, Row& row) {
        const unsigned peers = __match_any_sync(ALL, tag);
        // Each round doubles the run of peers that a lane has combined; `next` follows that run.
        int next = tag == NONE ? -1 : __ffs(peers & ~1u << lane()) - 1;
        while (__any_sync(ALL, next >= 0)) {
            for (int k = 0; k < Width; ++k) {
                const T theirs = __shfl_sync(ALL, row.scalars[k], next);
                if (next >= 0) row.scalars[k] = Op::combine(row.scalars[k], theirs);
            }
            next = __shfl_sync(ALL, next, next >= 0 ? next : lane());
        }
        return (peers & lanes_before()) == 0;
    }

    static FUS_DEVICE unsigned lanes_before() { return (1u << lane()) - 1; }

    template <class Total> static FUS_DEVICE void send(Total* table, Tag tag, const Row& row) {
        if constexpr (Width == 1) {
            if (tag != NONE) combine_atomically(Op{}, table + tag, Total(row.scalars[0]));
        } else {
            const unsigned senders = __ballot_sync(ALL, tag != NONE);
            if (tag != NONE) {
                const unsigned place = Slots + __popc(senders & lanes_before());
                tags()[place] = tag;
                for (int k = 0; k < Width; ++k) row_in(place)[k] = row.scalars[k];
            }
            __syncwarp();
            write_back(table, Slots, __popc(senders));
        }
    }

    template <class Total>
    static FUS_DEVICE void write_back(Total* table, unsigned first_slot, unsigned count) {
#pragma unroll 1
        for (unsigned i = lane(); i < count * Width; i += WARP) {
            const unsigned slot = first_slot + i / Width, k = i % Width;
            const Tag tag = tags()[slot];
            if (tag != NONE) combine_atomically(Op{}, table + tag + k, Total(row_in(slot)[k]));
        }
    }
};

}  // namespace fus

#endif
