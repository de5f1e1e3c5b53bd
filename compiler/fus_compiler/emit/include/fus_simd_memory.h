// How vectors reach memory: loads, gathers, transposition, and a thread's block of elements.
//
// The caller's arrays hold one element after another. Across the batch, a block first transposes
// its elements into a tile, which holds a vector for each scalar; results leave the same way.
#ifndef FUS_SIMD_MEMORY_H
#define FUS_SIMD_MEMORY_H

#include "fus_simd_math.h"
#include "fus_stretch.h"

namespace fus {

inline bool truth(const bool& flag) { return reinterpret_cast<const unsigned char&>(flag); }

namespace simd {
namespace {

constexpr int LINE_BYTES = 64;
constexpr int PREFETCH_DISTANCE_BYTES = 1024;

// ---- Neighbouring scalars, at any alignment

// Lanes from Count on are 0, and touch no memory.
template <int Lanes, int Count = Lanes, class T> FUS_SIMD Vector<T, Lanes> load(const T* from) {
    Vector<T, Lanes> x = {};
    if constexpr (Count >= Lanes) __builtin_memcpy(&x, from, sizeof x);
    else if constexpr (Count == 1) x[0] = *from;
    else if constexpr (Count > 0)
        x = join(load<Lanes / 2, Count>(from),
                 load<Lanes / 2, Count - Lanes / 2>(from + Lanes / 2));
    return x;
}

template <int Count, class T, class V> FUS_SIMD void store(T* to, V x) {
    constexpr int lanes = lanes_of<V>;
    if constexpr (Count >= lanes) {
        __builtin_memcpy(to, &x, sizeof x);
    } else if constexpr (Count == 1) {
        *to = x[0];
    } else if constexpr (Count > 0) {
        store<Count>(to, half<0>(x));
        store<Count - lanes / 2>(to + lanes / 2, half<1>(x));
    }
}

// ---- An index for each lane

// In a tile of vectors, each lane has its own element.
template <class Entry> FUS_SIMD auto& scalar_at(Entry* memory, int index, int lane) {
    if constexpr (std::is_same_v<const Entry, const bool>) return ((signed char*)memory)[index];
    else if constexpr (std::is_arithmetic_v<Entry>) return memory[index];
    else return ((Scalar<Entry>*)(memory + index))[lane];
}

template <class Entry, class Indices>
FUS_SIMD auto gather(Entry* memory, Indices indices, MaskFor<Indices> mask) {
    Like<std::decay_t<decltype(scalar_at(memory, 0, 0))>, Indices> x = {};
    for (int lane = 0; lane < lanes_of<Indices>; ++lane) {
        if (mask[lane]) x[lane] = scalar_at(memory, indices[lane], lane);
    }
    return x;
}

template <class Entry, class Indices, class V>
FUS_SIMD void scatter(Entry* memory, Indices indices, MaskFor<Indices> mask, V x) {
    for (int lane = 0; lane < lanes_of<Indices>; ++lane) {
        if (mask[lane]) scalar_at(memory, indices[lane], lane) = x[lane];
    }
}

// ---- Transposition
//
// Interleaving the two halves of a sequence of n scalars moves each from place i to 2 i modulo
// n - 1. Doing so log2(Lanes) times turns Lanes rows of any length into columns.

template <class V, int Count> struct Vectors {
    V at[Count];
};

// Half-vector A of the sequence interleaved with half-vector B.
template <int A, int B, class V, int... Lane> FUS_SIMD V zip(const V* in, Sequence<Lane...>) {
    constexpr int lanes = sizeof...(Lane);
    return __builtin_shufflevector(in[A / 2], in[B / 2],
                                   (Lane / 2 + (Lane % 2 ? 2 + B % 2 : A % 2) * lanes / 2)...);
}

// Half-vectors A and A + 1 of the sequence's even scalars followed by its odd ones.
template <int A, int Count, class V, int... Lane> FUS_SIMD V unzip(const V* in, Sequence<Lane...>) {
    return __builtin_shufflevector(in[A % Count], in[(A + 1) % Count],
                                   (2 * Lane + (A + 2 * Lane / sizeof...(Lane)) / Count)...);
}

template <int Rows, class V, int Count, int... I>
FUS_SIMD Vectors<V, Count> to_columns(const Vectors<V, Count>& in, Sequence<I...> each) {
    if constexpr (Rows == 1 || Count == 1) return in;
    else
        return to_columns<Rows / 2>(
            Vectors<V, Count>{{zip<I, I + Count>(in.at, Range<lanes_of<V>>{})...}}, each);
}

template <int Rows, class V, int Count, int... I>
FUS_SIMD Vectors<V, Count> to_rows(const Vectors<V, Count>& in, Sequence<I...> each) {
    if constexpr (Rows == 1 || Count == 1) return in;
    else
        return to_rows<Rows / 2>(
            Vectors<V, Count>{{unzip<2 * I, Count>(in.at, Range<lanes_of<V>>{})...}}, each);
}

template <int Width, int First, int Count, class T>
FUS_SIMD Vector<T, Width * Count> joined_runs(const T* from, const int* starts) {
    if constexpr (Count == 1) {
        return load<Width>(from + starts[First]);
    } else {
        return join(joined_runs<Width, First, Count / 2>(from, starts),
                    joined_runs<Width, First + Count / 2, Count / 2>(from, starts));
    }
}

template <int Width, int... Start, class T, int... I>
FUS_SIMD auto load_runs(const T* from, Sequence<I...> each) {
    constexpr int lanes = sizeof...(Start), runs = lanes / Width;
    static constexpr int starts[] = {Start...};
    const Vectors<Vector<T, lanes>, Width> rows{
        {joined_runs<Width, I * runs, runs>(from, starts)...}};
    return to_columns<lanes>(rows, each);
}

// Each lane reads Width neighbours from its own start.
template <int Width, int... Start, class T> FUS_SIMD auto load_runs(const T* from) {
    return load_runs<Width, Start...>(from, Range<Width>{});
}

// Transposes as many rows as a vector has lanes, held in vectors that lie `pitch` scalars apart.
template <int Step, class V, class T, int... I>
FUS_SIMD void transpose_in(const T* rows, long long pitch, V* columns, Sequence<I...> each) {
    const Vectors<V, sizeof...(I)> in{{load<lanes_of<V>>(rows + I * pitch)...}};
    const auto out = to_columns<lanes_of<V>>(in, each);
    ((columns[I * Step] = out.at[I]), ...);
}

template <int Step, class V, class T, int... I>
FUS_SIMD void transpose_out(T* rows, long long pitch, const V* columns, Sequence<I...> each) {
    const auto out = to_rows<lanes_of<V>>(Vectors<V, sizeof...(I)>{{columns[I * Step]...}}, each);
    (store<lanes_of<V>>(rows + I * pitch, out.at[I]), ...);
}

// Between dense elements and a tile whose vectors lie Step apart; const marks the source.
template <int Step, int Count, class T, class V>
FUS_SIMD void transpose(T* rows, long long pitch, V* tile) {
    if constexpr (std::is_const_v<T>) transpose_in<Step>(rows, pitch, tile, Range<Count>{});
    else transpose_out<Step>(rows, pitch, tile, Range<Count>{});
}

// Long elements go in squares, of which the last may overlap the one before.
template <int Step, class T, class V>
FUS_SIMD_CALL void transpose_squares(T* rows, int size, V* tile) {
    constexpr int lanes = lanes_of<V>;
    for (int next = 0; next < size; next += lanes) {
        const int column = fus::minimum(next, size - lanes);
        transpose<Step, lanes>(rows + column, size, tile + column * Step);
    }
}

template <int Size, int Step = 1, class T, class V>
FUS_SIMD void transpose_elements(T* rows, V* tile) {
    if constexpr (is_wide<V>) {
        transpose_elements<Size, 2>(rows, (Half<V>*)tile);
        transpose_elements<Size, 2>(rows + lanes_of<V> / 2 * Size, (Half<V>*)tile + 1);
    } else if constexpr (Size < lanes_of<V>) {
        transpose<Step, Size>(rows, lanes_of<V>, tile);
    } else {
        transpose_squares<Step>(rows, Size, tile);
    }
}

// Lanes past the batch's end repeat its last element, so they compute nothing new and need no mask.
template <class T, class V>
FUS_SIMD_CALL void transpose_last_elements(T* rows, int count, int size, V* tile) {
    for (int lane = 0; lane < lanes_of<V>; ++lane) {
        T* const row = rows + fus::minimum(lane, count - 1) * (long long)size;
        for (int column = 0; column < size; ++column) {
            if constexpr (std::is_const_v<T>)
                scalar_at(tile, column, lane) = scalar_at(row, column, 0);
            else scalar_at(row, column, 0) = scalar_at(tile, column, lane);
        }
    }
}

// ---- Blocks

// Walks through an array some way before the block that needs it. A prefetch never faults.
template <class T, int Elements> struct Ahead {
    unsigned long long address;

    template <int Scalars> FUS_SIMD void prefetch() {
        constexpr long long bytes = Scalars * (long long)sizeof(T) * Elements;
#pragma GCC unroll 8
        for (long long done = 0; done < bytes; done += LINE_BYTES) {
            __builtin_prefetch((const void*)(address + done), !std::is_const_v<T>);
        }
        address += bytes;
    }
};

// The elements that a thread works on at a time: one for each lane, or just one.
template <int Elements> struct Block {
    const Stretch& stretch;
    const long long first;

    template <class T, long long OffsetBytes> FUS_SIMD auto* tile() const {
        using Entry = Either<Elements == 1, T, Vector<T, Elements>>;
        return reinterpret_cast<Entry*>(stretch.scratch + OffsetBytes * Elements);
    }

    template <int Size, class T, class V> FUS_SIMD void stage(T* array, V* tile) const {
        const long long left = stretch.end - first;
        if (left >= Elements) transpose_elements<Size>(array + first * Size, tile);
        else transpose_last_elements(array + first * Size, left, Size, tile);
    }

    template <int Size, class T> FUS_SIMD Ahead<T, Elements> ahead(T* array) const {
        const long long bytes =
            fus::maximum<long long>(Size * sizeof(T) * Elements, PREFETCH_DISTANCE_BYTES);
        return {(unsigned long long)(array + first * Size) + bytes};
    }

    // The first element for which a mask holds; one that does must exist.
    template <class M> long long first_of(M mask) const {
        int lane = 0;
        while (Elements > 1 && !mask[lane]) ++lane;
        return first + lane;
    }
};

}  // namespace
}  // namespace simd
}  // namespace fus

// What a kernel's body refers to. An index that lanes step through is held as lane 0's.
#define FUS_NAME_VECTORS(Lanes)                                         \
    using Mask [[maybe_unused]] = fus::simd::Mask<Lanes>;               \
    using Ints [[maybe_unused]] = fus::simd::Vector<int, Lanes>;        \
    using Longs [[maybe_unused]] = fus::simd::Vector<long long, Lanes>; \
    using Floats [[maybe_unused]] = fus::simd::Vector<float, Lanes>;    \
    using Doubles [[maybe_unused]] = fus::simd::Vector<double, Lanes>;  \
    [[maybe_unused]] constexpr bool active = true;                      \
    [[maybe_unused]] constexpr int lane = 0

#endif
