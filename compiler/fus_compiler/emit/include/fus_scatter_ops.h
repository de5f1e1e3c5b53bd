// The ways in which a scatter combines what lands in one row, for every target.
#ifndef FUS_SCATTER_OPS_H
#define FUS_SCATTER_OPS_H

#include <type_traits>

#include "fus_math.h"

namespace fus {

template <class To, class From> FUS_FUNCTION To same_bits(From x) {
    To bits;
    __builtin_memcpy(&bits, &x, sizeof x);
    return bits;
}

struct Add {
    template <class T> static FUS_FUNCTION T identity() { return 0; }
    template <class T> static FUS_FUNCTION T combine(T a, T b) { return add(a, b); }
};

// Unlike `minimum` and `maximum`, these give the same bits in whatever order rows arrive:
// -0 is less than 0, and there is one NaN, which lies at the winning end of that same order.
template <bool Least> struct Extreme {
    template <class T> using Bits = std::conditional_t<sizeof(T) == 4, int, long long>;

    template <class T> static FUS_FUNCTION T identity() {
        if constexpr (is_float<T>) return T(Least ? __builtin_huge_val() : -__builtin_huge_val());
        else return T(~wrapping(T()) >> std::is_signed_v<T>) ^ (Least ? T() : ~T());
    }

    template <class T> static FUS_FUNCTION Bits<T> bits_of(T x) {
        return x == x ? same_bits<Bits<T>>(x) : ~wrapping(Bits<T>()) >> !Least;
    }

    template <class T> static FUS_FUNCTION T combine(T a, T b) {
        if constexpr (is_float<T>) {
            const Bits<T> x = bits_of(a), y = bits_of(b);
            const bool both_negative = (x & y) < 0;  // Their bits are in the opposite order.
            return same_bits<T>(((x < y) != both_negative) == Least ? x : y);
        } else {
            return (a < b) == Least ? a : b;
        }
    }
};

using Minimum = Extreme<true>;
using Maximum = Extreme<false>;

}  // namespace fus

#endif
