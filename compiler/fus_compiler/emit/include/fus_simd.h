// Vectors for any instruction set, as GCC's and Clang's vector extensions, and masks over them.
//
// All the vectors of a kernel have the same number of lanes, so some are narrower than a register
// and some twice as wide. Compilers split arithmetic on the wide ones well, and all else badly.
#ifndef FUS_SIMD_H
#define FUS_SIMD_H

#include <utility>

#include "fus_math.h"

#if defined(__AVX512F__)
#define FUS_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define FUS_VECTOR_BYTES 32
#else
#define FUS_VECTOR_BYTES 16
#endif

#define FUS_SIMD __attribute__((always_inline)) inline
#define FUS_SIMD_CALL __attribute__((noinline))

// Internal linkage lets programs for different instruction sets share an executable.
namespace fus::simd {
namespace {

// ---- Types

template <bool Condition, class Then, class Otherwise> using Either =
    std::conditional_t<Condition, Then, Otherwise>;
template <int... Numbers> using Sequence = std::integer_sequence<int, Numbers...>;
template <int Count> using Range = std::make_integer_sequence<int, Count>;

template <class T, int Lanes> struct VectorOf {
    typedef T Type __attribute__((vector_size(sizeof(T) * Lanes)));
};
// In memory a bool is a byte.
template <int Lanes> struct VectorOf<bool, Lanes> : VectorOf<signed char, Lanes> {};

template <class T, int Lanes> using Vector = typename VectorOf<T, Lanes>::Type;
template <class V> using Scalar = std::decay_t<decltype(V{}[0])>;
template <class V> constexpr int lanes_of = sizeof(V) / sizeof(Scalar<V>);
template <class T, class V> using Like = Vector<T, lanes_of<V>>;
template <class V> using Half = Vector<Scalar<V>, lanes_of<V> / 2>;
template <class V> constexpr bool is_wide = sizeof(V) > FUS_VECTOR_BYTES;

template <int Bytes> using Integer =
    Either<(Bytes < 4), Either<Bytes == 1, signed char, short>, Either<Bytes == 4, int, long long>>;
template <class V> using Bits = Like<Integer<sizeof(Scalar<V>)>, V>;

// A bool in each lane, as -1 or 0. It fills a register, whatever it was computed from.
template <int Lanes> using Mask = Vector<Integer<FUS_VECTOR_BYTES / Lanes>, Lanes>;
template <class V> using MaskFor = Mask<lanes_of<V>>;

// ---- Making and taking apart

template <class V, class T> FUS_SIMD V splat(T scalar) {
    if constexpr (std::is_same_v<T, bool>) return V{} - Scalar<V>(scalar);
    else return Scalar<V>(scalar) - V{};  // Adding would turn -0 into 0.
}

template <class V> FUS_SIMD V offset(Scalar<V> first, V offsets) { return first + offsets; }

// GCC goes lane by lane if the scalars' size more than doubles or halves.
template <class To, class From> FUS_SIMD To convert(From x) {
    constexpr int from_bytes = sizeof(Scalar<From>), to_bytes = sizeof(Scalar<To>);
    if constexpr (to_bytes > 2 * from_bytes)
        return convert<To>(convert<Like<Integer<2 * from_bytes>, From>>(x));
    else if constexpr (from_bytes > 2 * to_bytes)
        return convert<To>(convert<Like<Integer<from_bytes / 2>, From>>(x));
    else return __builtin_convertvector(x, To);
}

template <int Which, class V, int... Lane> FUS_SIMD Half<V> half(V x, Sequence<Lane...>) {
    return __builtin_shufflevector(x, x, (Which * sizeof...(Lane) + Lane)...);
}

template <int Which, class V> FUS_SIMD Half<V> half(V x) {
    if constexpr (is_wide<V>) {
        Half<V> halves[2];
        __builtin_memcpy(halves, &x, sizeof x);
        return halves[Which];
    } else {
        return half<Which>(x, Range<lanes_of<V> / 2>{});
    }
}

template <class V, int... Lane> FUS_SIMD auto join(V low, V high, Sequence<Lane...>) {
    return __builtin_shufflevector(low, high, Lane...);
}

template <class V, class Whole = Vector<Scalar<V>, 2 * lanes_of<V>>>
FUS_SIMD Whole join(V low, V high) {
    if constexpr (is_wide<Whole>) {
        const V halves[] = {low, high};
        Whole whole;
        __builtin_memcpy(&whole, halves, sizeof whole);
        return whole;
    } else {
        return join(low, high, Range<lanes_of<Whole>>{});
    }
}

// Applies a function of registers to vectors that may be wider.
template <class Function, class V, class... Others>
FUS_SIMD auto by_register(Function function, V x, Others... others) {
    if constexpr (is_wide<V>) {
        return join(function(half<0>(x), half<0>(others)...),
                    function(half<1>(x), half<1>(others)...));
    } else {
        return function(x, others...);
    }
}

// Applies a function of scalars, where the hardware has nothing better.
template <auto Function, class V, class... Others> FUS_SIMD_CALL V by_lane(V x, Others... others) {
    V result;
    for (int lane = 0; lane < lanes_of<V>; ++lane)
        result[lane] = Function(x[lane], others[lane]...);
    return result;
}

// What `x` is in the lane that each lane names. Constant lanes make this one instruction.
template <class V, class Lanes> FUS_SIMD V shuffle(V x, Lanes lanes) {
#ifdef __clang__
    V result;
    for (int lane = 0; lane < lanes_of<V>; ++lane) result[lane] = x[lanes[lane]];
    return result;
#else
    return __builtin_shuffle(x, convert<Bits<V>>(lanes));
#endif
}

// ---- Masks

#define FUS_COMPARISON(name, symbol)                                    \
    template <class V> FUS_SIMD MaskFor<V> name(V a, V b) {             \
        if constexpr (is_wide<V>) {                                     \
            using Narrow = Half<MaskFor<V>>;                            \
            return join(convert<Narrow>(half<0>(a) symbol half<0>(b)),  \
                        convert<Narrow>(half<1>(a) symbol half<1>(b))); \
        } else {                                                        \
            return convert<MaskFor<V>>(a symbol b);                     \
        }                                                               \
    }
FUS_COMPARISON(equal, ==)
FUS_COMPARISON(not_equal, !=)
FUS_COMPARISON(less, <)
FUS_COMPARISON(less_equal, <=)
FUS_COMPARISON(greater, >)
FUS_COMPARISON(greater_equal, >=)
#undef FUS_COMPARISON

template <class V> FUS_SIMD V where(MaskFor<V> mask, V a, V b) {
    const Bits<V> chosen = convert<Bits<V>>(mask);
    if constexpr (is_wide<V>) return V((chosen & Bits<V>(a)) | (~chosen & Bits<V>(b)));
    else return chosen ? a : b;
}

template <class V> FUS_SIMD MaskFor<V> truth(V x) { return not_equal(x, V{}); }
template <class M> FUS_SIMD Like<bool, M> bytes(M mask) { return convert<Like<bool, M>>(-mask); }

template <class M> FUS_SIMD bool any(M mask) {
#if defined(__AVX512F__) && !defined(__clang__)  // Clang finds these instructions itself.
    using Words = Vector<int, 16>;
    if constexpr (sizeof(M) == 64) return __builtin_ia32_ptestmd512(Words(mask), Words(mask), -1);
#endif
#if defined(__AVX2__) && !defined(__clang__)
    using Quads = Vector<long long, 4>;
    if constexpr (sizeof(M) == 32) return !__builtin_ia32_ptestz256(Quads(mask), Quads(mask));
#endif
    if constexpr (sizeof(M) > 16) return any(half<0>(mask) | half<1>(mask));
    else return Vector<long long, 2>(mask)[0] | Vector<long long, 2>(mask)[1];
}

// Compile with -DFUS_RUN_EMPTY_BLOCKS to measure what skipping them gains.
template <class M> FUS_SIMD bool worth_running([[maybe_unused]] M mask) {
#ifdef FUS_RUN_EMPTY_BLOCKS
    return true;
#else
    return any(mask);
#endif
}

}  // namespace
}  // namespace fus::simd

#endif
