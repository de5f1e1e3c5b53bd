// How vectors reach memory: dense runs, an index for each lane, and transposition.
#ifndef FUS_SIMD_MEMORY_H
#define FUS_SIMD_MEMORY_H

#include "fus_simd_math.h"
#include "fus_simd_storage.h"

namespace fus {

inline bool truth(const bool& flag) { return reinterpret_cast<const unsigned char&>(flag); }

namespace simd {
namespace {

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

// Keeps what was loaded in a register. GCC would load it again for each multiply-add that uses it.
template <class V> FUS_SIMD V held(V x) {
#if defined(__x86_64__)
    if constexpr (sizeof(V) == FUS_VECTOR_BYTES) asm("" : "+v"(x));
#endif
    return x;
}

// ---- An index for each lane

// In a tile of vectors, each lane has its own element.
template <class Entry> FUS_SIMD auto& scalar_at(Entry* memory, long long index, int lane) {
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
// n - 1. Doing so k times transposes 2^k rows of any length; undoing it, 2^k columns.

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

template <int Times, class V, int Count, int... I>
FUS_SIMD Vectors<V, Count> zipped(const Vectors<V, Count>& in, Sequence<I...> each) {
    if constexpr (Times == 0) return in;
    else
        return zipped<Times - 1>(
            Vectors<V, Count>{{zip<I, I + Count>(in.at, Range<lanes_of<V>>{})...}}, each);
}

template <int Times, class V, int Count, int... I>
FUS_SIMD Vectors<V, Count> unzipped(const Vectors<V, Count>& in, Sequence<I...> each) {
    if constexpr (Times == 0) return in;
    else
        return unzipped<Times - 1>(
            Vectors<V, Count>{{unzip<2 * I, Count>(in.at, Range<lanes_of<V>>{})...}}, each);
}

// Each of the first Count lanes stores two neighbours.
template <int Count, class T, class V> FUS_SIMD void store_pairs(T* to, V first, V second) {
    constexpr int lanes = lanes_of<V>;
    const V both[] = {first, second};
    store<2 * Count>(to, zip<0, 2>(both, Range<lanes>{}));
    store<2 * Count - lanes>(to + lanes, zip<1, 3>(both, Range<lanes>{}));
}

// Vector I of the transpose of three vectors, in two shuffles.
template <int Rows, int I, class V, int... Lane> FUS_SIMD V picked(const V* in, Sequence<Lane...>) {
    constexpr int lanes = sizeof...(Lane), columns = 3 * lanes / Rows;
    constexpr int from[] = {((I * lanes + Lane) % Rows * columns + (I * lanes + Lane) / Rows)...};
    const V some = __builtin_shufflevector(in[0], in[1], (from[Lane] % (2 * lanes))...);
    return __builtin_shufflevector(some, in[2],
                                   (from[Lane] < 2 * lanes ? Lane : from[Lane] - lanes)...);
}

// The vectors hold a dense matrix with this many rows. One of its sides is a vector's length.
template <int Rows, class V, int Count, int... I>
FUS_SIMD Vectors<V, Count> transposed(const Vectors<V, Count>& in, Sequence<I...> each) {
    constexpr int columns = Count * lanes_of<V> / Rows, never = 1 << 16;
    constexpr int zips = Rows & (Rows - 1) ? never : __builtin_ctz(Rows);
    constexpr int unzips = columns & (columns - 1) ? never : __builtin_ctz(columns);
    if constexpr (Count == 3) return {{picked<Rows, I>(in.at, Range<lanes_of<V>>{})...}};
    else if constexpr (zips <= unzips) return zipped<zips>(in, each);
    else return unzipped<unzips>(in, each);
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

// How many scalars the runs cover, if they abut and any later lanes are padding; or else 0.
template <int Width, int... Start> constexpr int abutting_scalars() {
    const int starts[] = {Start...}, last = starts[sizeof...(Start) - 1];
    int next = -Width;
    const bool abut = ((next += next < last ? Width : 0, next == Start) && ...);
    return abut && last > 0 ? last + Width : 0;
}

template <int Width, int... Start, class T, int... I>
FUS_SIMD auto load_runs(const T* from, Sequence<I...> each) {
    constexpr int lanes = sizeof...(Start), runs = lanes / Width;
    static constexpr int starts[] = {Start...};
    using Rows = Vectors<Vector<T, lanes>, Width>;
    if constexpr (constexpr int count = abutting_scalars<Width, Start...>(); count > 0)
        return transposed<lanes>(Rows{{load<lanes, count - I * lanes>(from + I * lanes)...}}, each);
    else
        return transposed<lanes>(Rows{{joined_runs<Width, I * runs, runs>(from, starts)...}}, each);
}

// Each lane reads Width neighbours from its own start.
template <int Width, int... Start, class T> FUS_SIMD auto load_runs(const T* from) {
    return load_runs<Width, Start...>(from, Range<Width>{});
}

// Transposes as many rows as a vector has lanes, held in vectors that lie `pitch` scalars apart.
template <int Step, class V, class T, int... I>
FUS_SIMD void transpose_in(const T* rows, long long pitch, V* columns, Sequence<I...> each) {
    const Vectors<V, sizeof...(I)> in{{load<lanes_of<V>>(rows + I * pitch)...}};
    const auto out = transposed<lanes_of<V>>(in, each);
    ((columns[I * Step] = out.at[I]), ...);
}

template <int Step, class V, class T, int... I>
FUS_SIMD void transpose_out(T* rows, long long pitch, const V* columns, Sequence<I...> each) {
    const auto out =
        transposed<sizeof...(I)>(Vectors<V, sizeof...(I)>{{columns[I * Step]...}}, each);
    (store<lanes_of<V>>(rows + I * pitch, out.at[I]), ...);
}

// Between dense elements and a tile whose vectors lie Step apart; const marks the source.
template <int Step, int Count, class T, class V>
FUS_SIMD void transpose(T* rows, long long pitch, V* tile) {
    if constexpr (std::is_const_v<T>) transpose_in<Step>(rows, pitch, tile, Range<Count>{});
    else transpose_out<Step>(rows, pitch, tile, Range<Count>{});
}

// Long rows go in squares, of which the last may overlap the one before.
template <int Step, class T, class V>
FUS_SIMD_CALL void transpose_squares(T* rows, long long pitch, int size, V* tile) {
    constexpr int lanes = lanes_of<V>;
    if constexpr (is_wide<V>) {
        transpose_squares<2>(rows, pitch, size, (Half<V>*)tile);
        transpose_squares<2>(rows + lanes / 2 * pitch, pitch, size, (Half<V>*)tile + 1);
    } else {
        for (int next = 0; next < size; next += lanes) {
            const int column = fus::minimum(next, size - lanes);
            transpose<Step, lanes>(rows + column, pitch, tile + column * Step);
        }
    }
}

template <int Size, int Step = 1, class T, class V>
FUS_SIMD void transpose_elements(T* rows, V* tile) {
    if constexpr (Size >= lanes_of<V>) {
        transpose_squares<Step>(rows, Size, Size, tile);
    } else if constexpr (is_wide<V>) {
        transpose_elements<Size, 2>(rows, (Half<V>*)tile);
        transpose_elements<Size, 2>(rows + lanes_of<V> / 2 * Size, (Half<V>*)tile + 1);
    } else {
        transpose<Step, Size>(rows, lanes_of<V>, tile);
    }
}

// For any count of rows. Lanes past it read the last again, so they need no mask. They store
// nothing, as after a scan they differ from it.
template <class T, class V>
FUS_SIMD_CALL void transpose_scalars(T* rows, long long pitch, int count, int size, V* tile) {
    for (int lane = 0; lane < (std::is_const_v<T> ? lanes_of<V> : count); ++lane) {
        T* const row = rows + fus::minimum(lane, count - 1) * pitch;
        for (int column = 0; column < size; ++column) {
            if constexpr (std::is_const_v<T>)
                scalar_at(tile, column, lane) = scalar_at(row, column, 0);
            else scalar_at(row, column, 0) = scalar_at(tile, column, lane);
        }
    }
}

}  // namespace
}  // namespace simd
}  // namespace fus

#endif
