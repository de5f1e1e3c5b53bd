// How a block of threads reaches its elements: tiles, staging, wide accesses and lane exchange.
//
// A thread that read its own element from global memory would waste most of each transaction.
// So the block copies its contiguous slice of an array to a tile in shared memory, with
// neighbouring threads on neighbouring vectors, and results leave the same way.
#ifndef FUS_DEVICE_CUH
#define FUS_DEVICE_CUH

#include "fus_hardware.cuh"
#include "fus_math.h"

#define FUS_DEVICE __device__ __forceinline__

namespace fus {

// Memory past the batch's end holds any byte at all, which a bool may not.
FUS_DEVICE bool truth(const bool& flag) { return reinterpret_cast<const unsigned char&>(flag); }

// The widths that kernels compute on have members, so that one declaration can name them all.
template <class T, int Width> struct alignas(sizeof(T) * Width) Vector { T entries[Width]; };
template <class T> struct alignas(sizeof(T) * 2) Vector<T, 2> { T first, second; };
template <class T> struct alignas(sizeof(T) * 4) Vector<T, 4> { T first, second, third, fourth; };
template <class T> struct alignas(sizeof(T) * 8) Vector<T, 8> { T a, b, c, d, e, f, g, h; };
template <class T> struct alignas(sizeof(T) * 16) Vector<T, 16> {
    T a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p;
};

// What one instruction moves a vector as. Scalars smaller than a word would go four at a time.
template <class T, int Width, bool InWords = (sizeof(T) < 4 && sizeof(T) * Width >= 4)>
struct Moved {
    using Type = Vector<T, Width>;
};
template <class T, int Width> struct Moved<T, Width, true> {
    using Type = Vector<unsigned, sizeof(T) * Width / 4>;
};
template <class T, int Width> using Piece = typename Moved<T, Width>::Type;

// A sum that is never contracted to an FMA, so that any kernel gets the same bits.
template <class T> FUS_DEVICE T add_apart(T a, T b) {
#ifdef FUS_EMU
    volatile T rounded_a = a, rounded_b = b;
    return rounded_a + rounded_b;
#else
    if constexpr (sizeof(T) == 4) return __fadd_rn(a, b);
    else return __dadd_rn(a, b);
#endif
}

template <class T> FUS_DEVICE T subtract_apart(T a, T b) { return add_apart(a, -b); }

template <int Bytes> FUS_DEVICE bool is_aligned(const void* pointer) {
    return reinterpret_cast<uintptr_t>(pointer) % Bytes == 0;
}

// Hides how a global pointer was computed. Otherwise nvcc folds each constant offset into the
// index instead of the instruction, and spends three more instructions on every access.
template <class T> FUS_DEVICE T* anchored(T* pointer) {
#ifndef FUS_EMU
    asm("" : "+l"(pointer));
    __builtin_assume(__isGlobal(pointer));
#endif
    return pointer;
}

// Keeps nvcc from loading all of a loop's uniforms before it, and spilling them.
FUS_DEVICE void load_afresh() { asm volatile("" ::: "memory"); }

template <int Width, class T> FUS_DEVICE Vector<T, Width> load(const T* from) {
    return bit_cast<Vector<T, Width>>(*reinterpret_cast<const Piece<T, Width>*>(from));
}

template <int Width, class T> FUS_DEVICE void store(T* to, Vector<T, Width> vector) {
    *reinterpret_cast<Piece<T, Width>*>(to) = bit_cast<Piece<T, Width>>(vector);
}

template <class T, int Width> struct Scalars { T at[Width]; };

// The caller's arrays need only be aligned to their scalars.
template <int Width, class T> FUS_DEVICE Vector<T, Width> load_anywhere(const T* from) {
    if (is_aligned<sizeof(T) * Width>(from)) return load<Width>(from);
    Scalars<T, Width> scalars;
#pragma unroll
    for (int i = 0; i < Width; ++i) scalars.at[i] = from[i];
    return bit_cast<Vector<T, Width>>(scalars);
}

template <int Width, class T> FUS_DEVICE void store_anywhere(T* to, Vector<T, Width> vector) {
    if (is_aligned<sizeof(T) * Width>(to)) return store<Width>(to, vector);
    const auto scalars = bit_cast<Scalars<T, Width>>(vector);
#pragma unroll
    for (int i = 0; i < Width; ++i) to[i] = scalars.at[i];
}

// A block's elements of one value, padded so that lanes meet in no bank. A uniform has Stride 0.
template <class T, unsigned Rows, unsigned Columns, unsigned Pitch, unsigned Stride, size_t Offset>
struct Tile {
    using Scalar = T;
    static constexpr unsigned size = Rows * Columns, stride = Stride;
    static constexpr bool uniform = Stride == 0;

    static FUS_DEVICE T* of(unsigned char* memory, int element) {
        return reinterpret_cast<T*>(memory + Offset) + element * Stride;
    }

    // Where scalar `own + start` of the block's dense slice lies. A loop over a constant `start`
    // divides only once, and then pays a comparison for each kind of padding.
    template <int Elements> static FUS_DEVICE T* scalar(unsigned own, unsigned start) {
        constexpr unsigned row_gap = Pitch - Columns;
        constexpr unsigned element_gap = uniform || Elements == 1 ? 0 : Stride - Rows * Pitch;
        const auto padded = [](unsigned i) { return i + i / Columns * row_gap + i / size * element_gap; };
        T* entry = of(shared_memory(), 0) + padded(own);
        if (own % Columns >= Columns - start % Columns) entry += row_gap;
        if (own % size >= size - start % size) entry += element_gap;
        return entry + padded(start);
    }
};

struct Inwards {
    template <class Piece> FUS_DEVICE void operator()(Piece* shared, const Piece* global) const {
        if constexpr (sizeof(Piece) >= 4) copy_async<sizeof(Piece)>(shared, global);
        else __builtin_memcpy(shared, global, sizeof(Piece));
    }
};

struct Outwards {
    template <class Piece> FUS_DEVICE void operator()(const Piece* shared, Piece* global) const {
        *global = *shared;
    }
};

// Marks a barrier or shuffle that the other elements of the warp may not reach.
constexpr bool divergent = true;

template <int Threads, int Elements, int Lanes> struct Block {
    long long first;  // The number of its first element.
    int count;        // Fewer than Elements only at the batch's end.

    FUS_DEVICE Block(long long number, long long n)
        : first(number * Elements), count(int(minimum<long long>(n - first, Elements))) {}

    static FUS_DEVICE unsigned thread() {
#ifndef FUS_EMU
        __builtin_assume(threadIdx.x < Threads);
#endif
        return threadIdx.x;
    }
    static FUS_DEVICE int lane() { return thread() % Lanes; }
    static FUS_DEVICE int element() { return thread() / Lanes; }

    FUS_DEVICE void advance(long long n) {
        first += Elements;
        count = int(minimum<long long>(n - first, Elements));
    }

    // The elements of a warp are a group.
    static constexpr int group = Lanes < 32 ? 32 / Lanes : 1;
    static FUS_DEVICE int place() { return element() % group; }
    FUS_DEVICE int last_place(int element) const {
        return minimum(count - 1 - (element - place()), group - 1);
    }

    template <class T> static FUS_DEVICE T earlier(T value, int places) {
        return __shfl_up_sync(~0u, +value, places * Lanes);
    }

    template <class T> static FUS_DEVICE T at_place(T value, int place) {
        return __shfl_sync(~0u, +value, place * Lanes + lane());
    }

    // An element past the end reads the last one's arguments.
    FUS_DEVICE long long nearest(int element) const { return first + minimum(element, count - 1); }

    static FUS_DEVICE void sync() {
        if constexpr (Threads > 32) __syncthreads();
        else __syncwarp(~0u);
    }

    template <bool Divergent = false> static FUS_DEVICE void sync_element() {
        if constexpr (Lanes > 32) __syncthreads();
        else __syncwarp(partners<Divergent>());
    }

    template <bool Divergent = false, class T> static FUS_DEVICE T shuffle(T value, int lane) {
        return __shfl_sync(partners<Divergent>(), +value, lane, Lanes < 32 ? Lanes : 32);
    }

    template <class Tile, int Width, class T> FUS_DEVICE void stage_in(const T* array) const {
        for_each_piece<Tile, Width>(array, Inwards{});
    }

    template <class Tile, int Width, class T> FUS_DEVICE void stage_out(T* array) const {
        for_each_piece<Tile, Width>(array, Outwards{});
    }

    // The same for a window: `scalars` of each element's Size, from `start` on.
    template <class Tile, int Width, int Size, class T>
    FUS_DEVICE void stream_in(const T* array, int start, int scalars) const {
        for_each_window_piece<Tile, Width, Size>(array + first * Size + start, scalars, Inwards{});
    }

    template <class Tile, int Width, int Size, class T>
    FUS_DEVICE void stream_out(T* array, int start, int scalars) const {
        for_each_window_piece<Tile, Width, Size>(array + first * Size + start, scalars, Outwards{});
    }

    // Starts an array that is not staged on its way to L2, while the block does other work.
    template <unsigned Size, class T> FUS_DEVICE void prefetch(const T* array) const {
        constexpr unsigned line = 128 / sizeof(T), most = 32 * line * Threads;
        const unsigned scalars = minimum(count * Size, most);
        for (unsigned i = thread() * line; i < scalars; i += Threads * line) {
            fus::prefetch(array + first * Size + i);
        }
    }

private:
    template <bool Divergent> static FUS_DEVICE unsigned partners() {
        if constexpr (Divergent && Lanes < 32) return ((1u << Lanes) - 1) << (thread() % 32 - lane());
        else return ~0u;
    }

    // Whole, aligned slices move in vectors, by a loop of known length; others scalar by scalar.
    template <class Tile, int Width, class T, class Move>
    FUS_DEVICE void for_each_piece(T* array, Move move) const {
        using Wide = Piece<typename Tile::Scalar, Width>;
        using Narrow = Piece<typename Tile::Scalar, 1>;
        constexpr unsigned whole = Tile::size * (Tile::uniform ? 1 : Elements);
        constexpr unsigned step = Threads * Width;
        const unsigned scalars = Tile::uniform ? whole : Tile::size * count;
        T* const slice = array + (Tile::uniform ? 0 : first * Tile::size);

        if (scalars == whole && is_aligned<sizeof(Wide)>(slice)) {
            const unsigned own = thread() * Width;
            T* const own_first = anchored(slice + own);
#pragma unroll 128
            for (unsigned start = 0; start < whole; start += step) {
                if (start + step <= whole || start + own < whole) {
                    move((Wide*)Tile::template scalar<Elements>(own, start), (Wide*)(own_first + start));
                }
            }
        } else {
#pragma unroll 1
            for (unsigned i = thread(); i < scalars; i += Threads) {
                move((Narrow*)Tile::template scalar<Elements>(i, 0), (Narrow*)(slice + i));
            }
        }
    }

    template <class Tile, int Width, int Size, class T, class Move>
    FUS_DEVICE void for_each_window_piece(T* windows, unsigned scalars, Move move) const {
        using Piece = fus::Piece<typename Tile::Scalar, Width>;
        if constexpr (Width > 1) {
            if (!is_aligned<sizeof(Piece)>(windows)) {
                return for_each_window_piece<Tile, 1, Size>(windows, scalars, move);
            }
        }
        // Each thread keeps to one place in the window, so its addresses are a constant apart.
        constexpr unsigned pieces = Tile::size / Width, sharers = pieces < Threads ? pieces : Threads;
        constexpr int together = Threads / sharers, unrolled = Width > 1 ? 32 : 1;
        const int own = thread() / sharers;
        if (own >= together) return;
#pragma unroll 1
        for (unsigned at = thread() % sharers * Width; at < scalars; at += sharers * Width) {
            T* const global = anchored(windows + size_t(own) * Size + at);
            auto* const shared = Tile::of(shared_memory(), own) + at;
#pragma unroll unrolled
            for (int later = 0; later < Elements; later += together) {
                if (own + later < count) {
                    move((Piece*)(shared + later * Tile::stride), (Piece*)(global + size_t(later) * Size));
                }
            }
        }
    }
};

}  // namespace fus

#endif
