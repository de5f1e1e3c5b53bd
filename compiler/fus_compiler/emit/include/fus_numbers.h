// What the checker's own files share: random numbers, and scalars whose type is a run-time value.
#ifndef FUS_NUMBERS_H
#define FUS_NUMBERS_H

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "fus_check.h"

namespace fus::check {

// SplitMix64. The standard distributions would draw different data on different machines.
struct Random {
    uint64_t state;

    uint64_t bits() {
        uint64_t z = state += 0x9E3779B97F4A7C15;
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
        z = (z ^ z >> 27) * 0x94D049BB133111EB;
        return z ^ z >> 31;
    }
    Random branch(uint64_t number) const { return {Random{state ^ Random{number}.bits()}.bits()}; }
    double unit() { return (bits() >> 11) * 0x1p-53; }
    double signed_unit() { return 2 * unit() - 1; }
    double normal() {
        const double radius = std::sqrt(-2 * std::log(1 - unit()));
        return radius * std::cos(2 * M_PI * unit());
    }
};

using Number = long double;  // holds every i64 and f64

inline Type widened(Type type) { return type == Type::f32 ? Type::f64 : type; }

// A bool is read as a byte, since a kernel may have left anything there.
template <class Visit> auto with_scalars(Type type, void* data, Visit visit) {
    switch (type) {
        case Type::boolean: return visit(static_cast<unsigned char*>(data));
        case Type::i32: return visit(static_cast<int*>(data));
        case Type::i64: return visit(static_cast<long long*>(data));
        case Type::f32: return visit(static_cast<float*>(data));
        default: return visit(static_cast<double*>(data));
    }
}

inline Number load(Type type, void* data, size_t at) {
    return with_scalars(type, data, [&](auto* scalars) { return Number(scalars[at]); });
}

inline void store(Type type, void* data, size_t at, Number value) {
    with_scalars(type, data, [&](auto* scalars) {
        scalars[at] = cast<std::remove_pointer_t<decltype(scalars)>>(value);
    });
}

}  // namespace fus::check

#endif
