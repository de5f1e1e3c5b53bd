// The casts of storage types on vectors, with the meanings of those in fus_storage.h.
#ifndef FUS_SIMD_STORAGE_H
#define FUS_SIMD_STORAGE_H

#include "fus_simd_math.h"

namespace fus::simd {
namespace {

template <class V> using Words = Like<unsigned, V>;
template <class V> using Shorts = Like<unsigned short, V>;

template <class V> FUS_SIMD Like<float, V> rounded_to_odd(V x) {
    if constexpr (sizeof(Scalar<V>) == sizeof(float)) {
        return x;
    } else {
        const auto nearest = convert<Like<float, V>>(x);
        const V back = convert<V>(nearest);
        const Words<V> truncated = Words<V>(nearest) + convert<Words<V>>(less(abs(x), abs(back)));
        return Like<float, V>(truncated | -convert<Words<V>>(not_equal(back, x)));
    }
}

// With AVX2 a vector has the 4 lanes that these instructions need. They read it from memory, where
// it may be narrower than any register.
#if defined(__AVX2__) && defined(__F16C__)
constexpr bool HAS_CONVERSIONS = true;
#else
constexpr bool HAS_CONVERSIONS = false;
#endif

// GCC would take up to nine instructions over this.
template <class V> FUS_SIMD Words<V> zero_extended(V x) {
    Words<V> words;
    if constexpr (!HAS_CONVERSIONS) words = convert<Words<V>>(x);
    else if constexpr (sizeof(x[0]) == 1) asm("vpmovzxbd %1, %0" : "=x"(words) : "m"(x));
    else asm("vpmovzxwd %1, %0" : "=x"(words) : "m"(x));
    return words;
}

template <class V> FUS_SIMD Like<int, V> from_u8(V x) { return Like<int, V>(zero_extended(x)); }

template <class V> FUS_SIMD Like<float, V> from_f16(V bits) {
    Like<float, V> x;
    if constexpr (HAS_CONVERSIONS) asm("vcvtph2ps %1, %0" : "=x"(x) : "m"(bits));
    else x = widened_f16<Like<float, V>>(zero_extended(bits));
    return x;
}

template <class V> FUS_SIMD Shorts<V> to_f16(V x) {
    const auto single = rounded_to_odd(x);
    if constexpr (HAS_CONVERSIONS) {
        Vector<unsigned short, (lanes_of<V> < 8 ? 8 : lanes_of<V>)> bits;
        asm("vcvtps2ph $0, %1, %0" : "=x"(bits) : "x"(single));  // $0: to nearest even
        if constexpr (lanes_of<V> < 8) return half<0>(bits);
        else return bits;
    } else {
        return convert<Shorts<V>>(narrowed_to_f16<Words<V>>(single));
    }
}

template <class V> FUS_SIMD Like<float, V> from_bf16(V bits) {
    return Like<float, V>(zero_extended(bits) << 16);
}

// The instruction for this flushes subnormal numbers to zero.
template <class V> FUS_SIMD Shorts<V> to_bf16(V x) {
    return convert<Shorts<V>>(narrowed_to_bf16<Words<V>>(rounded_to_odd(x)));
}

}  // namespace
}  // namespace fus::simd

#endif
