// The casts of fus_storage.h on vectors, with the same meanings.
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

// F16C converts from 4 lanes up to a whole register of floats.
#ifdef __F16C__
template <class V> constexpr bool has_f16c = lanes_of<V> >= 4;
#else
template <class V> constexpr bool has_f16c = false;
#endif

template <class V> FUS_SIMD Like<float, V> from_f16(V bits) {
    Like<float, V> x;
    if constexpr (!has_f16c<V>) x = widened_f16<Like<float, V>>(convert<Words<V>>(bits));
    else if constexpr (sizeof(V) < 16) asm("vcvtph2ps %1, %0" : "=x"(x) : "x"(join(bits, bits)));
    else asm("vcvtph2ps %1, %0" : "=x"(x) : "xm"(bits));
    return x;
}

template <class V> FUS_SIMD Shorts<V> to_f16(V x) {
    const auto single = rounded_to_odd(x);
    if constexpr (has_f16c<V>) {
        Vector<unsigned short, (lanes_of<V> < 8 ? 8 : lanes_of<V>)> bits;
        asm("vcvtps2ph $0, %1, %0" : "=x"(bits) : "x"(single));  // $0: to nearest even
        if constexpr (lanes_of<V> < 8) return half<0>(bits);
        else return bits;
    } else {
        return convert<Shorts<V>>(narrowed_to_f16<Words<V>>(single));
    }
}

template <class V> FUS_SIMD Like<float, V> from_bf16(V bits) {
    return Like<float, V>(convert<Words<V>>(bits) << 16);
}

// The instruction for this flushes subnormal numbers to zero.
template <class V> FUS_SIMD Shorts<V> to_bf16(V x) {
    return convert<Shorts<V>>(narrowed_to_bf16<Words<V>>(rounded_to_odd(x)));
}

}  // namespace
}  // namespace fus::simd

#endif
