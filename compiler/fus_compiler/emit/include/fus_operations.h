// The scalar operations whose meaning takes more than an operator, in what C++ and OpenCL C share.
//
// fus_math.h includes this once, with T a template's parameter, and fus_device.cl once for each T.
// They define FUS_OF(name), the name of a function for T; FUS_WRAPPING, the type to compute in; and
// for each section that they want, the words that start its functions. So it has no guard.

#ifdef FUS_ORDERED

FUS_ORDERED T FUS_OF(minimum)(T a, T b) { return a < b || a != a ? a : b; }
FUS_ORDERED T FUS_OF(maximum)(T a, T b) { return a > b || a != a ? a : b; }

#endif
#ifdef FUS_NUMBER

// Compilers warn of `x < 0` where T is unsigned.
FUS_NUMBER bool FUS_OF(is_negative)(T x) { return x <= 0 && x != 0; }

FUS_NUMBER T FUS_OF(negative)(T x) { return (T)(-(FUS_WRAPPING)x); }
FUS_NUMBER T FUS_OF(add)(T a, T b) { return (T)((FUS_WRAPPING)a + (FUS_WRAPPING)b); }
FUS_NUMBER T FUS_OF(subtract)(T a, T b) { return (T)((FUS_WRAPPING)a - (FUS_WRAPPING)b); }
FUS_NUMBER T FUS_OF(multiply)(T a, T b) { return (T)((FUS_WRAPPING)a * (FUS_WRAPPING)b); }
FUS_NUMBER T FUS_OF(sign)(T x) { return x > 0 ? (T)1 : FUS_OF(is_negative)(x) ? (T)-1 : x + (T)0; }

// C rounds a quotient towards zero, which is one too high if this holds of what it left over.
FUS_NUMBER bool FUS_OF(rounded_up)(T left_over, T divisor) {
    return left_over != 0 && FUS_OF(is_negative)(left_over) != FUS_OF(is_negative)(divisor);
}

#endif
#ifdef FUS_INTEGER

FUS_INTEGER bool FUS_OF(is_minus_one)(T x) { return x == (T)-1 && FUS_OF(is_negative)(x); }
FUS_INTEGER T FUS_OF(abs)(T x) { return FUS_OF(is_negative)(x) ? FUS_OF(negative)(x) : x; }

FUS_INTEGER T FUS_OF(left_shift)(T x, T count) {
    return (FUS_WRAPPING)count < 8 * sizeof(T) ? (T)((FUS_WRAPPING)x << count) : 0;
}

FUS_INTEGER T FUS_OF(right_shift)(T x, T count) {
    return (FUS_WRAPPING)count < 8 * sizeof(T) ? x >> count : x >> (8 * sizeof(T) - 1) >> 1;
}

FUS_INTEGER T FUS_OF(remainder)(T a, T b) {
    if (b == 0 || FUS_OF(is_minus_one)(b)) return 0;
    return FUS_OF(rounded_up)(a % b, b) ? a % b + b : a % b;
}

FUS_INTEGER T FUS_OF(floor_divide)(T a, T b) {
    if (b == 0 || FUS_OF(is_minus_one)(b)) return FUS_OF(multiply)(a, b);
    return a / b - FUS_OF(rounded_up)(a % b, b);
}

// A negative exponent gives 1 / base^n, truncated.
FUS_INTEGER T FUS_OF(power)(T base, T n) {
    if (FUS_OF(is_negative)(n)) return FUS_OF(abs)(base) != 1 ? 0 : n & 1 ? base : 1;
    T result = 1;
    for (; n != 0; n >>= 1, base = FUS_OF(multiply)(base, base)) {
        if (n & 1) result = FUS_OF(multiply)(result, base);
    }
    return result;
}

#endif
#ifdef FUS_FLOAT

// Each with its name in C's library.
FUS_UNARY(abs, fabs)
FUS_UNARY(floor, floor)
FUS_UNARY(ceil, ceil)
FUS_UNARY(round, rint)
FUS_UNARY(sqrt, sqrt)
FUS_UNARY(cbrt, cbrt)
FUS_UNARY(exp, exp)
FUS_UNARY(expm1, expm1)
FUS_UNARY(exp2, exp2)
FUS_UNARY(log, log)
FUS_UNARY(log1p, log1p)
FUS_UNARY(log2, log2)
FUS_UNARY(log10, log10)
FUS_UNARY(erf, erf)
FUS_UNARY(sin, sin)
FUS_UNARY(cos, cos)
FUS_UNARY(tan, tan)
FUS_UNARY(arcsin, asin)
FUS_UNARY(arccos, acos)
FUS_UNARY(arctan, atan)
FUS_UNARY(sinh, sinh)
FUS_UNARY(cosh, cosh)
FUS_UNARY(tanh, tanh)
FUS_BINARY(arctan2, atan2)
FUS_BINARY(copysign, copysign)
FUS_BINARY(hypot, hypot)
FUS_BINARY(power, pow)
FUS_BINARY(fmod, fmod)

FUS_FLOAT bool FUS_OF(isnan)(T x) { return x != x; }
FUS_FLOAT bool FUS_OF(isinf)(T x) { return FUS_OF(abs)(x) == (T)FUS_INFINITY; }
FUS_FLOAT bool FUS_OF(isfinite)(T x) { return FUS_OF(abs)(x) < (T)FUS_INFINITY; }

FUS_FLOAT T FUS_OF(remainder)(T a, T b) {
    const T left_over = FUS_OF(fmod)(a, b);
    if (left_over == 0) return FUS_OF(copysign)((T)0, b);
    return FUS_OF(rounded_up)(left_over, b) ? left_over + b : left_over;
}

// floor(a / b) would be wrong where the division itself rounds up to a whole number.
FUS_FLOAT T FUS_OF(floor_divide)(T a, T b) {
    if (b == 0) return a / b;
    const T left_over = FUS_OF(fmod)(a, b);
    const T quotient = (a - left_over) / b - (T)FUS_OF(rounded_up)(left_over, b);
    if (quotient == 0) return FUS_OF(copysign)((T)0, a / b);
    return FUS_OF(floor)(quotient) + (T)(quotient - FUS_OF(floor)(quotient) > 0.5f);
}

#endif

#undef FUS_OF
#undef FUS_WRAPPING
