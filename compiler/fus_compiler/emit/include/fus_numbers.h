// What the checker's own files share: random numbers, scalars whose type is a run-time value, and
// threads.
#ifndef FUS_NUMBERS_H
#define FUS_NUMBERS_H

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <thread>
#include <vector>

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
};

// ---- Scalars

using Number = long double;  // holds every integer and float of fus

template <class To, class From> To with_same_bits(From x) {
    To same;
    memcpy(&same, &x, sizeof same);
    return same;
}

// f16 or bf16. Times `scale`, such a number has the leading bits of an f32, subnormals included.
struct Half {
    int fraction_bits;
    double scale;

    explicit Half(Type type)
        : fraction_bits(type == Type::f16 ? 10 : 7), scale(type == Type::f16 ? 0x1p-112 : 1) {}

    uint16_t infinity() const { return 0x7FFF >> fraction_bits << fraction_bits; }

    double value(uint16_t bits) const {
        const uint32_t rest = bits & 0x7FFF;
        const double finite = with_same_bits<float>(rest << (23 - fraction_bits)) / scale;
        const double magnitude = rest < infinity() ? finite : rest == infinity() ? INFINITY : NAN;
        return bits >> 15 ? -magnitude : magnitude;
    }

    uint16_t nearest_bits(double x) const {
        if (std::isnan(x)) return 0x7FFF;
        const double magnitude = std::min(std::abs(x) * scale, 0x1p128);
        const int exponent = std::max(std::ilogb(magnitude), -126);
        // A fraction that rounds up to 2 carries into the exponent, as it should.
        const int units = std::rint(std::ldexp(magnitude, fraction_bits - exponent));
        const int rest = ((exponent + 126) << fraction_bits) + units;
        return std::signbit(x) << 15 | std::min<int>(rest, infinity());
    }
};

// These take the type of a part. A bool is read as a byte, since a kernel may have left anything.
inline Number load(Type type, const void* data, size_t at) {
    switch (type) {
        case Type::f64: return static_cast<const double*>(data)[at];
        case Type::f32: return static_cast<const float*>(data)[at];
        case Type::f16:
        case Type::bf16: return Half(type).value(static_cast<const uint16_t*>(data)[at]);
        case Type::i32: return static_cast<const int32_t*>(data)[at];
        case Type::u32: return static_cast<const uint32_t*>(data)[at];
        case Type::i64: return static_cast<const long long*>(data)[at];
        case Type::u64: return static_cast<const unsigned long long*>(data)[at];
        default: return static_cast<const uint8_t*>(data)[at];
    }
}

template <class Integer> void store_saturated(void* data, size_t at, Number value) {
    using Limits = std::numeric_limits<Integer>;
    static_cast<Integer*>(data)[at] =
        std::isnan(value) ? 0 : Integer(std::clamp<Number>(value, Limits::min(), Limits::max()));
}

inline void store(Type type, void* data, size_t at, Number value) {
    switch (type) {
        case Type::f64: static_cast<double*>(data)[at] = value; break;
        case Type::f32: static_cast<float*>(data)[at] = value; break;
        case Type::f16:
        case Type::bf16: static_cast<uint16_t*>(data)[at] = Half(type).nearest_bits(value); break;
        case Type::i32: return store_saturated<int32_t>(data, at, value);
        case Type::u32: return store_saturated<uint32_t>(data, at, value);
        case Type::i64: return store_saturated<long long>(data, at, value);
        case Type::u64: return store_saturated<unsigned long long>(data, at, value);
        case Type::u8: return store_saturated<uint8_t>(data, at, value);
        default: return store_saturated<bool>(data, at, value);
    }
}

// ---- Threads

inline int part_count(long long rows) {
    constexpr long long LEAST_ROWS_PER_THREAD = 32;
    static const long long cores = std::max(1u, std::thread::hardware_concurrency());
    return std::clamp(rows / LEAST_ROWS_PER_THREAD, 1LL, cores);
}

// Runs `work(part, begin, end)` on consecutive parts of the rows, side by side.
template <class Work> void in_parts(long long rows, Work work) {
    const int parts = part_count(rows);
    const auto run_part = [&](int p) { work(p, rows * p / parts, rows * (p + 1) / parts); };
    if (parts == 1) return run_part(0);
    std::vector<std::thread> threads(parts);
    for (int part = 0; part < parts; ++part) threads[part] = std::thread(run_part, part);
    for (std::thread& thread : threads) thread.join();
}

}  // namespace fus::check

#endif
