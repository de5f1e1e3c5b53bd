// The operations of fus_math.h on vectors, with the same meanings. No lane affects another.
#ifndef FUS_SIMD_MATH_H
#define FUS_SIMD_MATH_H

#include "fus_simd.h"

#if defined(__x86_64__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 35)
#define FUS_HAS_LIBMVEC
#endif

// ---- glibc's vector functions, by their names in the x86-64 vector ABI

#define FUS_UNARY_FUNCTIONS(X)                                                                    \
    X(cbrt, cbrt)                                                                                 \
    X(exp, exp)                                                                                   \
    X(expm1, expm1)                                                                               \
    X(exp2, exp2)                                                                                 \
    X(log, log)                                                                                   \
    X(log1p, log1p)                                                                               \
    X(log2, log2) X(log10, log10) X(erf, erf) X(sin, sin) X(cos, cos) X(tan, tan) X(arcsin, asin) \
        X(arccos, acos) X(arctan, atan) X(sinh, sinh) X(cosh, cosh) X(tanh, tanh)
#define FUS_BINARY_FUNCTIONS(X) X(arctan2, atan2) X(hypot, hypot) X(power, pow)

#ifdef FUS_HAS_LIBMVEC
namespace fus::mvec {

typedef float Floats __attribute__((vector_size(FUS_VECTOR_BYTES)));
typedef double Doubles __attribute__((vector_size(FUS_VECTOR_BYTES)));

#if FUS_VECTOR_BYTES == 64
#define FUS_OF_FLOATS "_ZGVeN16"
#define FUS_OF_DOUBLES "_ZGVeN8"
#elif FUS_VECTOR_BYTES == 32
#define FUS_OF_FLOATS "_ZGVdN8"
#define FUS_OF_DOUBLES "_ZGVdN4"
#else
#define FUS_OF_FLOATS "_ZGVbN4"
#define FUS_OF_DOUBLES "_ZGVbN2"
#endif

#define FUS_DECLARE(name, c_name)                                                    \
    [[gnu::const]] Floats name(Floats) noexcept asm(FUS_OF_FLOATS "v_" #c_name "f"); \
    [[gnu::const]] Doubles name(Doubles) noexcept asm(FUS_OF_DOUBLES "v_" #c_name);
FUS_UNARY_FUNCTIONS(FUS_DECLARE)
#undef FUS_DECLARE
#define FUS_DECLARE(name, c_name)                                                             \
    [[gnu::const]] Floats name(Floats, Floats) noexcept asm(FUS_OF_FLOATS "vv_" #c_name "f"); \
    [[gnu::const]] Doubles name(Doubles, Doubles) noexcept asm(FUS_OF_DOUBLES "vv_" #c_name);
FUS_BINARY_FUNCTIONS(FUS_DECLARE)
#undef FUS_DECLARE

}  // namespace fus::mvec
#endif

namespace fus::simd {
namespace {

// Applies a function of whole registers to vectors of any size.
template <class Function, class V, class... Others>
FUS_SIMD V in_registers(Function function, V x, Others... others) {
    if constexpr (sizeof(V) >= FUS_VECTOR_BYTES) return by_register(function, x, others...);
    else return half<0>(function(join(x, x), join(others, others)...));
}

// ---- Any type

template <class V> constexpr bool has_floats = is_float<Scalar<V>>;
template <class V> using Wrapped = Like<typename Wrapping<Scalar<V>>::Type, V>;

template <class V> FUS_SIMD V invert(V x) { return ~x; }
template <class V> FUS_SIMD V bitwise_and(V a, V b) { return a & b; }
template <class V> FUS_SIMD V bitwise_or(V a, V b) { return a | b; }
template <class V> FUS_SIMD V bitwise_xor(V a, V b) { return a ^ b; }

template <class V> FUS_SIMD V negative(V x) { return V(-Wrapped<V>(x)); }
template <class V> FUS_SIMD V add(V a, V b) { return V(Wrapped<V>(a) + Wrapped<V>(b)); }
template <class V> FUS_SIMD V subtract(V a, V b) { return V(Wrapped<V>(a) - Wrapped<V>(b)); }
template <class V> FUS_SIMD V multiply(V a, V b) { return V(Wrapped<V>(a) * Wrapped<V>(b)); }

template <class V> FUS_SIMD MaskFor<V> isnan(V x) { return not_equal(x, x); }
template <class V> FUS_SIMD V minimum(V a, V b) {
    return where(isnan(a), a, where(less(a, b), a, b));
}
template <class V> FUS_SIMD V maximum(V a, V b) {
    return where(isnan(a), a, where(less(b, a), a, b));
}

template <class V> FUS_SIMD V sign(V x) {
    return where(less(V{}, x), splat<V>(1), where(less(x, V{}), splat<V>(-1), x + V{}));
}

template <class V> FUS_SIMD Bits<V> sign_bit(V x) { return Bits<V>(x) & Bits<V>(-V{}); }

template <class V> FUS_SIMD V abs(V x) {
    if constexpr (has_floats<V>) return V(Bits<V>(x) & ~Bits<V>(-V{}));
    else return where(less(x, V{}), negative(x), x);
}

template <class To, class From> FUS_SIMD To cast(From x) {
    if constexpr (has_floats<From> && !has_floats<To>) {
        constexpr Scalar<To> highest = highest_integer<Scalar<To>>;
        constexpr Scalar<To> lowest = lowest_integer<Scalar<To>>;
        const From beyond = splat<From>(2 * Scalar<From>(highest / 2 + 1));
        const From least = splat<From>(lowest);
        const To inside = convert<To>(where(less(least, x) & less(x, beyond), x, From{}));
        return where(less_equal(beyond, x), splat<To>(highest),
                     where(less_equal(x, least), splat<To>(lowest), inside));
    } else {
        return convert<To>(x);
    }
}

// No instruction divides integers, but a double divides those of 32 bits exactly enough.
template <class V> FUS_SIMD V floor_divide(V a, V b) {
    if constexpr (std::is_same_v<Scalar<V>, int>) {
        const auto trivial = equal(b, V{}) | equal(b, splat<V>(-1));
        const V divisor = where(trivial, splat<V>(1), b);
        const V quotient =
            convert<V>(convert<Like<double, V>>(a) / convert<Like<double, V>>(divisor));
        const V left_over = a - quotient * divisor;
        const auto rounded_up = truth(left_over) & less(left_over ^ divisor, V{});
        return where(trivial, multiply(a, b), add(quotient, convert<V>(rounded_up)));
    } else if constexpr (std::is_same_v<Scalar<V>, unsigned>) {
        const V divisor = where(truth(b), b, splat<V>(1));
        const auto quotient = convert<Like<double, V>>(a) / convert<Like<double, V>>(divisor);
        return where(truth(b), convert<V>(quotient), b);
    } else {
        return by_lane<fus::floor_divide<Scalar<V>>>(a, b);
    }
}

template <class V> FUS_SIMD V remainder(V a, V b) {
    if constexpr (!has_floats<V> && sizeof(Scalar<V>) == 4)
        return where(truth(b), subtract(a, multiply(floor_divide(a, b), b)), b);
    else return by_lane<fus::remainder<Scalar<V>>>(a, b);
}

// ---- Integers

template <class V> constexpr Scalar<V> top_bit = width_bits<Scalar<V>> - 1;

template <class V> FUS_SIMD V left_shift(V x, V count) {
    const auto shifted = [](auto bits, auto by) {
        return by > top_bit<V> ? 0 : bits << (by & top_bit<V>);
    };
    return V(by_register(shifted, Wrapped<V>(x), Wrapped<V>(count)));
}

template <class V> FUS_SIMD V right_shift(V x, V count) {
    const auto shifted = [](auto bits, auto by) {
        if constexpr (is_signed<Scalar<V>>) return bits >> (by & ~top_bit<V> ? top_bit<V> : by);
        else return by > top_bit<V> ? 0 : bits >> (by & top_bit<V>);
    };
    return by_register(shifted, x, count);
}

// For 64-bit factors that fit in 32. Compilers would take three times as long over it.
template <class V> FUS_SIMD V multiply_low_halves(V a, V b) {
    const auto product = [](auto x, auto y) {
#if defined(__AVX__)
        asm("vpmuludq %2, %1, %0" : "=v"(x) : "v"(x), "v"(y));
#elif defined(__x86_64__)
        asm("pmuludq %1, %0" : "+x"(x) : "x"(y));
#else
        x *= y;
#endif
        return x;
    };
    return in_registers(product, a, b);
}

// ---- Floats

template <class V> constexpr int fraction_bits = sizeof(Scalar<V>) == 4 ? 23 : 52;
template <class V> constexpr int exponent_bias = sizeof(Scalar<V>) == 4 ? 127 : 1023;

// For exponents of normal numbers.
template <class V> FUS_SIMD V two_to_the(Bits<V> e) {
    return V((e + exponent_bias<V>) << fraction_bits<V>);
}
template <class V> FUS_SIMD V two_to_the(int e) { return two_to_the<V>(splat<Bits<V>>(e)); }

template <class V> FUS_SIMD V infinity() { return splat<V>(__builtin_huge_val()); }
template <class V> FUS_SIMD MaskFor<V> isinf(V x) { return equal(abs(x), infinity<V>()); }
template <class V> FUS_SIMD MaskFor<V> isfinite(V x) { return less(abs(x), infinity<V>()); }
template <class V> FUS_SIMD V copysign(V a, V b) { return V(Bits<V>(abs(a)) | sign_bit(b)); }

// Adding a number whose last bit is worth 1 rounds the fraction away.
template <class V> FUS_SIMD V round(V x) {
    const V whole = two_to_the<V>(fraction_bits<V>);
    return where(less(abs(x), whole), copysign(abs(x) + whole - whole, x), x);
}

template <class V> FUS_SIMD V floor(V x) {
    return where(less(x, round(x)), round(x) - 1, round(x));
}
template <class V> FUS_SIMD V ceil(V x) { return -floor(-x); }

// The vector extensions lack this one instruction, and <immintrin.h> takes long to compile.
template <class V> FUS_SIMD V sqrt(V x) {
    const auto root = [](auto y) {
        constexpr bool single = sizeof(y[0]) == 4;
#if defined(__AVX__)
        if constexpr (single) asm("vsqrtps %0, %0" : "+v"(y));
        else asm("vsqrtpd %0, %0" : "+v"(y));
#elif defined(__x86_64__)
        if constexpr (single) asm("sqrtps %0, %0" : "+x"(y));
        else asm("sqrtpd %0, %0" : "+x"(y));
#elif defined(__aarch64__)
        if constexpr (single) asm("fsqrt %0.4s, %0.4s" : "+w"(y));
        else asm("fsqrt %0.2d, %0.2d" : "+w"(y));
#else
        using T = Either<single, float, double>;
        y = by_lane<static_cast<T (*)(T)>(fus::sqrt)>(y);
#endif
        return y;
    };
    return in_registers(root, x);
}

template <class V> FUS_SIMD Like<int, V> exponent(V x) {
    constexpr int shift = fraction_bits<V>, bias = exponent_bias<V>;
    const auto subnormal = less(abs(x), two_to_the<V>(1 - bias));
    const Bits<V> field = Bits<V>(abs(where(subnormal, x * two_to_the<V>(shift), x))) >> shift;
    const Bits<V> e = where(subnormal, field - shift, field) - (bias - 1);
    return convert<Like<int, V>>(where(isfinite(x) & truth(x), e, Bits<V>{}));
}

// Three factors reach any result. The first two stop short of the subnormals, so that only the
// last one rounds.
template <class V> FUS_SIMD V ldexp(V x, Like<int, V> exponents) {
    using B = Bits<V>;
    const auto within = [](B e, int low, int high) {
        return minimum(maximum(e, splat<B>(low)), splat<B>(high));
    };
    constexpr int high = exponent_bias<V>, low = 1 - high, gentle = low + fraction_bits<V> + 1;
    const B e = convert<B>(exponents), last = within(e, low, high);
    const B rest = e - last, first = within(rest, gentle, high);
    return x * two_to_the<V>(first) * two_to_the<V>(within(rest - first, gentle, high)) *
           two_to_the<V>(last);
}

// ---- Elementary functions

template <class V, class... Others>
using ScalarFunction = Scalar<V> (*)(Scalar<V>, Scalar<Others>...);

#ifdef FUS_HAS_LIBMVEC
#define FUS_OF_VECTORS(name) \
    in_registers([](auto... all) { return mvec::name(all...); }, x, others...)
#else
#define FUS_OF_VECTORS(name) by_lane<ScalarFunction<V, Others...>(fus::name)>(x, others...)
#endif

#define FUS_DEFINE(name, c_name)                                                    \
    template <class V, class... Others> FUS_SIMD V name(V x, Others... others) {    \
        if constexpr (has_floats<V>) return FUS_OF_VECTORS(name);                   \
        else return by_lane<ScalarFunction<V, Others...>(fus::name)>(x, others...); \
    }
FUS_UNARY_FUNCTIONS(FUS_DEFINE)
FUS_BINARY_FUNCTIONS(FUS_DEFINE)
#undef FUS_DEFINE

}  // namespace
}  // namespace fus::simd

#endif
