// The casts of f16 and bf16, which are held as their bits. fus_math.h includes this.
//
// Widening is exact. Narrowing rounds once, to nearest even. Both keep NaN, the infinities and
// subnormal numbers. A GPU has instructions for most; <cuda_fp16.h> would take long to compile.
#ifndef FUS_STORAGE_H
#define FUS_STORAGE_H

namespace fus {

// ---- In integer arithmetic, without branches: a Float and its Word may also be vectors.

template <class Float, class Word> FUS_FUNCTION Float widened_f16(Word bits) {
    const Word magnitude = (bits & 0x7fff) << 13, normal = magnitude + (112 << 23);
    const Word subnormal = bit_cast<Word>(bit_cast<Float>(normal + (1 << 23)) - 0x1p-14f);
    const Word finite = magnitude < (1 << 23) ? subnormal : normal;
    const Word wide = magnitude < (31 << 23) ? finite : normal + (112 << 23);
    return bit_cast<Float>(wide | (bits & 0x8000) << 16);
}

template <int Count, class Word> FUS_FUNCTION Word shifted_to_even(Word bits) {
    return (bits + ((1 << (Count - 1)) - 1) + (bits >> Count & 1)) >> Count;
}

template <class Word, class Float> FUS_FUNCTION Word narrowed_to_f16(Float x) {
    const Word bits = bit_cast<Word>(x), magnitude = bits & 0x7fffffff;
    // The last bit of 0.5 is worth the smallest f16, so the addition does the rounding.
    const Word subnormal = bit_cast<Word>(bit_cast<Float>(magnitude) + 0.5f) - (126 << 23);
    const Word normal = shifted_to_even<13>(magnitude - (112 << 23));
    const Word finite = magnitude < (113 << 23) ? subnormal : normal;
    const Word infinity = Word{} + 0x7c00, beyond = x != x ? infinity | 0x200 : infinity;
    return (magnitude < (143 << 23) ? finite : beyond) | (bits >> 16 & 0x8000);
}

template <class Word, class Float> FUS_FUNCTION Word narrowed_to_bf16(Float x) {
    const Word bits = bit_cast<Word>(x);
    return x != x ? bits >> 16 | 0x40 : shifted_to_even<16>(bits);
}

// Truncates, and sets the last bit if that lost anything. Rounding this again is as good as once.
FUS_FUNCTION float rounded_to_odd(double x) {
    const float nearest = float(x);
    const unsigned truncated = bit_cast<unsigned>(nearest) - (abs(double(nearest)) > abs(x));
    return bit_cast<float>(truncated | (double(nearest) != x));
}

// ---- The casts

FUS_FUNCTION float from_f16(unsigned short bits) {
#ifdef __CUDA_ARCH__
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
#else
    return widened_f16<float>(unsigned(bits));
#endif
}

FUS_FUNCTION unsigned short to_f16(float x) {
#ifdef __CUDA_ARCH__
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
#else
    return narrowed_to_f16<unsigned>(x);
#endif
}

FUS_FUNCTION unsigned short to_f16(double x) {
#ifdef __CUDA_ARCH__
    unsigned short bits;
    asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(x));
    return bits;
#else
    return to_f16(rounded_to_odd(x));
#endif
}

FUS_FUNCTION float from_bf16(unsigned short bits) { return bit_cast<float>(unsigned(bits) << 16); }

FUS_FUNCTION unsigned short to_bf16(float x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    unsigned short bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
#else
    return narrowed_to_bf16<unsigned>(x);
#endif
}

FUS_FUNCTION unsigned short to_bf16(double x) { return to_bf16(rounded_to_odd(x)); }

}  // namespace fus

#endif
