// The scalar operations of fus, for the GPU and the CPU alike, and the record of run-time faults.
//
// Each function means what its namesake means in NumPy, except that integers never trap and a
// float converts to an integer by saturating. None has undefined behaviour for any argument.
#ifndef FUS_MATH_H
#define FUS_MATH_H

#ifdef __CUDACC__
#define FUS_FUNCTION __host__ __device__ __forceinline__
#define FUS_LIBM(name) ::name
#else
// The built-ins spare each program <cmath>, which takes longer to compile than most kernels.
#define FUS_FUNCTION inline
#define FUS_LIBM(name) __builtin_##name
#endif

namespace fus {

// ---- Any type

template <class T> FUS_FUNCTION T copy(T x) { return x; }
template <class T> FUS_FUNCTION T where(bool condition, T a, T b) { return condition ? a : b; }
template <class T> FUS_FUNCTION bool equal(T a, T b) { return a == b; }
template <class T> FUS_FUNCTION bool not_equal(T a, T b) { return a != b; }
template <class T> FUS_FUNCTION bool less(T a, T b) { return a < b; }
template <class T> FUS_FUNCTION bool less_equal(T a, T b) { return a <= b; }
template <class T> FUS_FUNCTION bool greater(T a, T b) { return a > b; }
template <class T> FUS_FUNCTION bool greater_equal(T a, T b) { return a >= b; }

// ---- Bits

template <class To, class From> FUS_FUNCTION To bit_cast(From x) {
    return __builtin_bit_cast(To, x);
}

template <class T> FUS_FUNCTION T invert(T x) { return ~x; }
template <> FUS_FUNCTION bool invert(bool x) { return !x; }
template <class T> FUS_FUNCTION T bitwise_and(T a, T b) { return a & b; }
template <class T> FUS_FUNCTION T bitwise_or(T a, T b) { return a | b; }
template <class T> FUS_FUNCTION T bitwise_xor(T a, T b) { return a ^ b; }

// ---- Numbers

// The type to compute in: integers wrap only if they are unsigned.
template <class T> struct Wrapping {
    using Type = T;
};
template <> struct Wrapping<int> {
    using Type = unsigned;
};
template <> struct Wrapping<long long> {
    using Type = unsigned long long;
};

template <class T> FUS_FUNCTION typename Wrapping<T>::Type wrapping(T x) { return x; }
template <class T> constexpr bool is_float = T(0.5) != T(0.25);
template <class T> constexpr bool is_integer = !is_float<T> && sizeof(T) > 1;
template <class T> constexpr bool is_signed = T(-1) < T(1);
template <class T> constexpr unsigned width_bits = 8 * sizeof(T);
template <class T> constexpr T highest_integer = T(~0ULL >> (64 - width_bits<T> + is_signed<T>));
template <class T> constexpr T lowest_integer = T(~highest_integer<T>);

template <class T> FUS_FUNCTION T divide(T a, T b) { return a / b; }

template <class To, class From> FUS_FUNCTION To cast(From x) {
    if constexpr (is_float<From> && is_integer<To>) {
        constexpr To highest = highest_integer<To>, lowest = lowest_integer<To>;
        constexpr From beyond = 2 * From(highest / 2 + 1);
        return x != x ? 0 : x >= beyond ? highest : x <= From(lowest) ? lowest : To(x);
    } else {
        return To(x);
    }
}

#ifdef __CUDA_ARCH__
// These two instructions saturate and give 0 for NaN. With a 64-bit type, NaN would not give 0.
template <> FUS_FUNCTION int cast(float x) {
    int whole;
    asm("cvt.rzi.s32.f32 %0, %1;" : "=r"(whole) : "f"(x));
    return whole;
}

template <> FUS_FUNCTION unsigned cast(float x) {
    unsigned whole;
    asm("cvt.rzi.u32.f32 %0, %1;" : "=r"(whole) : "f"(x));
    return whole;
}
#endif

// ---- What OpenCL C shares

template <bool Holds> struct Provided {};
template <> struct Provided<true> {
    using Type = int;
};

#define FUS_OF(name) name
#define FUS_WRAPPING typename Wrapping<T>::Type
#define FUS_INFINITY __builtin_huge_val()
#define FUS_ORDERED template <class T> FUS_FUNCTION
#define FUS_NUMBER template <class T> FUS_FUNCTION
#define FUS_INTEGER template <class T, typename Provided<!is_float<T>>::Type = 0> FUS_FUNCTION
#define FUS_FLOAT template <class T, typename Provided<is_float<T>>::Type = 0> FUS_FUNCTION
#define FUS_UNARY(name, c_name)                                         \
    FUS_FUNCTION float name(float x) { return FUS_LIBM(c_name##f)(x); } \
    FUS_FUNCTION double name(double x) { return FUS_LIBM(c_name)(x); }
#define FUS_BINARY(name, c_name)                                                    \
    FUS_FUNCTION float name(float a, float b) { return FUS_LIBM(c_name##f)(a, b); } \
    FUS_FUNCTION double name(double a, double b) { return FUS_LIBM(c_name)(a, b); }

#include "fus_operations.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
template <> FUS_FUNCTION float minimum(float a, float b) {
    float least;
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(least) : "f"(a), "f"(b));
    return least;
}

template <> FUS_FUNCTION float maximum(float a, float b) {
    float greatest;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(greatest) : "f"(a), "f"(b));
    return greatest;
}
#endif

// ---- Exponents

FUS_FUNCTION float ldexp(float x, int e) { return FUS_LIBM(ldexpf)(x, e); }
FUS_FUNCTION double ldexp(double x, int e) { return FUS_LIBM(ldexp)(x, e); }

// The e for which x = m * 2^e with 0.5 <= |m| < 1; 0 for zero, infinity and NaN.
template <class T> FUS_FUNCTION int exponent(T x) {
    int e;
    if constexpr (sizeof(T) == sizeof(float)) FUS_LIBM(frexpf)(x, &e);
    else FUS_LIBM(frexp)(x, &e);
    return isfinite(x) ? e : 0;
}

// ---- Run-time faults

// The C header's fus_status. It holds the complement of (element, site), so that zero means no
// fault and one atomic maximum keeps the lowest element, in whatever order threads arrive.
struct Status {
    unsigned long long fault;
};

constexpr int SITE_BITS = 20;

FUS_FUNCTION void report(Status* status, int site, long long element) {
    const unsigned long long fault = ~(wrapping(element) << SITE_BITS | wrapping(site));
#ifdef __CUDA_ARCH__
    atomicMax(&status->fault, fault);
#else
    unsigned long long seen = 0;
    while (seen < fault && !__atomic_compare_exchange_n(&status->fault, &seen, fault, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
#endif
}

FUS_FUNCTION int fault_site(Status status) { return ~status.fault & ((1 << SITE_BITS) - 1); }
FUS_FUNCTION long long fault_element(Status status) { return ~status.fault >> SITE_BITS; }

}  // namespace fus

#include "fus_storage.h"

#endif
