// The scalar operations of fus in OpenCL C, which has no templates: `add` on i32 is fus_add_i32.
// A program with f64 or f16 first defines FUS_F64 or FUS_F16.

#pragma clang diagnostic ignored "-Wtautological-compare"  // An integer is never NaN.
#define FUS_FUNCTION static inline
#define FUS_INFINITY INFINITY

#define FUS_ORDERED FUS_FUNCTION
#define T bool
#define FUS_OF(name) fus_##name##_bool
#include "fus_operations.h"
#undef T

#define FUS_NUMBER FUS_FUNCTION
#define FUS_INTEGER FUS_FUNCTION
#define T int
#define FUS_WRAPPING uint
#define FUS_OF(name) fus_##name##_i32
#include "fus_operations.h"
#undef T

#define T uint
#define FUS_WRAPPING uint
#define FUS_OF(name) fus_##name##_u32
#include "fus_operations.h"
#undef T

#define T long
#define FUS_WRAPPING ulong
#define FUS_OF(name) fus_##name##_i64
#include "fus_operations.h"
#undef T

#define T ulong
#define FUS_WRAPPING ulong
#define FUS_OF(name) fus_##name##_u64
#include "fus_operations.h"
#undef T
#undef FUS_INTEGER

// Many drivers make the library's names macros, so those must not be expanded on the way.
#define FUS_UNARY(name, c_name) FUS_FUNCTION T FUS_FOR(fus_##name)(T x) { return c_name(x); }
#define FUS_BINARY(name, c_name) \
    FUS_FUNCTION T FUS_FOR(fus_##name)(T a, T b) { return c_name(a, b); }
// A saturating conversion should give 0 for NaN, but NVIDIA's gives the least integer.
#define FUS_FLOAT_ONLY(T, type)                                                \
    FUS_FUNCTION T fus_zero_for_nan_##type(T x) { return x == x ? x : 0; }     \
    FUS_FUNCTION T fus_ldexp_##type(T x, int e) { return ldexp(x, e); }        \
    FUS_FUNCTION int fus_exponent_##type(T x) {                                \
        return x != 0 && fus_isfinite_##type(x) ? ilogb(x) + 1 : 0;            \
    }

#define FUS_FLOAT FUS_FUNCTION
#define T float
#define FUS_WRAPPING float
#define FUS_OF(name) fus_##name##_f32
#define FUS_FOR(name) name##_f32
#include "fus_operations.h"
#undef T
#undef FUS_FOR
FUS_FLOAT_ONLY(float, f32)

// ---- f16 and bf16, which are held as their bits

FUS_FUNCTION float fus_from_bf16(ushort bits) { return as_float((uint)bits << 16); }

#ifdef FUS_F16
FUS_FUNCTION float fus_from_f16(ushort bits) { return vload_half(0, (const half*)&bits); }

FUS_FUNCTION ushort fus_to_f16(float x) {
    ushort bits;
    vstore_half_rte(x, 0, (half*)&bits);
    return bits;
}
#endif

FUS_FUNCTION ushort fus_to_bf16(float x) {
    const uint bits = as_uint(x);
    return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#ifdef FUS_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define T double
#define FUS_WRAPPING double
#define FUS_OF(name) fus_##name##_f64
#define FUS_FOR(name) name##_f64
#include "fus_operations.h"
#undef T
#undef FUS_FOR
FUS_FLOAT_ONLY(double, f64)

// Truncates, and sets the last bit if that lost anything. Rounding this again is as good as once.
FUS_FUNCTION float fus_rounded_to_odd(double x) {
    const float truncated = convert_float_rtz(x);
    return as_float(as_uint(truncated) | (truncated != x));
}
#endif
