// Runs the reference, and judges results by it. It knows nothing of kernels or plans.
//
// No fixed tolerance suits both a well-conditioned entry and one after cancellation, and at a
// discontinuity two correct kernels may differ by any amount. So an entry that is not plainly
// right is judged by how far rounding alone can move it: its element is run again in the declared
// precision, then with random roundings, until the entry lies near the range of those runs.
#include <algorithm>
#include <cstdio>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include "fus_numbers.h"

namespace fus::check {
namespace {

constexpr int MOST_RERUNS = 256;
constexpr double RANGE_MARGIN = 4;  // widths of the range of reruns
constexpr double UNIT_MARGIN = 2;   // units in the last place
constexpr int LIBM_UNITS = 4;       // the most that CUDA documents for a function of fus
constexpr long long LEAST_ELEMENTS_PER_THREAD = 32;

enum class Rounding { none, declared, random };

struct Run {
    Rounding rounding;
    Random random;
    bool skips_zero_terms;
    bool failed;
};

thread_local Run run;
thread_local std::vector<std::vector<double>> frame_memory;
thread_local size_t frame_memory_taken;

template <class T> constexpr double EPSILON = std::numeric_limits<T>::epsilon();

// Short numbers such as 3 or 0.25 stay exact, or programs that count in floats could not be judged.
bool is_short(double x) { return float(x) == x; }

template <class Declared> double round_inexact(double x, int most_units) {
    if (run.rounding == Rounding::none) return x;
    if (run.rounding == Rounding::declared) return Declared(x);
    const uint64_t bits = run.random.bits();
    if (bits % 4 == 0) return x;  // as inside an FMA
    const int units = int((bits >> 32) * (2 * most_units + 1) >> 32) - most_units;
    return Declared(x * (1 + units * EPSILON<Declared>));
}

}  // namespace

// ---- Arithmetic

template <class Declared> double rounded(double exact) {
    return is_short(exact) ? exact : round_inexact<Declared>(exact, 1);
}

// 0.1 * 10 is short in a double and yet inexact, which an FMA would show.
template <class Declared> double product(double a, double b) {
    return is_short(a) && is_short(b) ? rounded<Declared>(a * b)
                                      : round_inexact<Declared>(a * b, 1);
}

template <class Declared> double approximate(double exact) {
    return round_inexact<Declared>(exact, LIBM_UNITS);
}

template <class Declared> void Sum<Declared>::add(double term) {
    sum_ = rounded<Declared>(sum_ + term);
    magnitude_ += std::abs(term);
    whole_ = whole_ && std::abs(term) < 0x1p53 && term == (long long)term;
}

template <class Declared> void Sum<Declared>::add_product(double a, double b) {
    if (!run.skips_zero_terms || (a != 0 && b != 0)) add(product<Declared>(a, b));
}

// In another order, a partial sum can be as large as all the terms together.
template <class Declared> double Sum<Declared>::total() const {
    const bool exact = whole_ && magnitude_ * EPSILON<Declared> < 1;
    if (run.rounding != Rounding::random || exact || !std::isfinite(magnitude_)) return sum_;
    return sum_ + magnitude_ * EPSILON<Declared> * run.random.signed_unit();
}

template double rounded<float>(double);
template double rounded<double>(double);
template double product<float>(double, double);
template double product<double>(double, double);
template double approximate<float>(double);
template double approximate<double>(double);
template class Sum<float>;
template class Sum<double>;

long long index(long long i, long long size) {
    if (-size <= i && i < size) return i < 0 ? i + size : i;
    run.failed = true;
    return 0;
}

Frame::Frame() : taken_before_(frame_memory_taken) {}
Frame::~Frame() { frame_memory_taken = taken_before_; }

void* Frame::take_bytes(size_t bytes) {
    if (frame_memory_taken == frame_memory.size()) frame_memory.emplace_back();
    std::vector<double>& memory = frame_memory[frame_memory_taken++];
    memory.resize(std::max(memory.size(), bytes / sizeof(double) + 1));
    return memory.data();
}

namespace {

size_t first_entry(const Array& array, long long element) {
    return array.is_uniform() ? 0 : element * array.size();
}

// Runs `work(begin, end)` on consecutive parts of [0, n), side by side, and gives their results.
template <class Work> auto in_parts(long long n, Work work) {
    const long long cores = std::max(1u, std::thread::hardware_concurrency());
    const long long parts = std::clamp(n / LEAST_ELEMENTS_PER_THREAD, 1LL, cores);
    std::vector<decltype(work(0, 0))> results(parts);
    std::vector<std::thread> threads;
    for (long long p = 0; p < parts; ++p) {
        threads.emplace_back([&, p] { results[p] = work(n * p / parts, n * (p + 1) / parts); });
    }
    for (std::thread& thread : threads) thread.join();
    return results;
}

// ---- Running one element

class Element {
  public:
    Element(const Reference& reference, void* const* arrays)
        : reference_(reference), arrays_(arrays) {
        for (const Array& array : reference.arrays) {
            pointers_.push_back(storage_.emplace_back(array.size() + 1).data());
        }
    }

    // Run 0 is in 64 bits and run 1 in the declared precision. False if the element fails.
    bool compute(long long element, int run_number) {
        for (size_t a = 0; a < pointers_.size(); ++a) {
            const Array& array = reference_.arrays.begin()[a];
            const size_t first = first_entry(array, element);
            for (size_t entry = 0; !array.is_output() && entry < array.size(); ++entry) {
                store(widened(array.type), pointers_[a], entry,
                      load(array.type, arrays_[a], first + entry));
            }
        }
        const Rounding rounding = Rounding(std::min(run_number, int(Rounding::random)));
        run = {rounding, Random{uint64_t(element)}.branch(run_number), run_number % 3 == 2, false};
        reference_.element(pointers_.data());
        return !run.failed;
    }

    void* values(size_t array) const { return pointers_[array]; }

  private:
    const Reference& reference_;
    void* const* arrays_;
    std::vector<std::vector<double>> storage_;
    std::vector<void*> pointers_;
};

// ---- Judging

// An entry that a kernel gave, and the range of finite values that the reference has given for it.
struct Doubt {
    size_t array, entry;
    Type type;
    Number got, expected;
    Number low = INFINITY, high = -INFINITY;

    bool settled_by(Number value) {
        if (got == value || (std::isnan(got) && std::isnan(value))) return true;
        if (!std::isfinite(got) || !std::isfinite(value)) return false;
        low = std::min(low, value);
        high = std::max(high, value);
        const Number margin = RANGE_MARGIN * (high - low) + UNIT_MARGIN * last_place(value);
        return low - margin <= got && got <= high + margin;
    }

    Number last_place(Number value) const {
        if (type == Type::f32) return std::abs(value) * EPSILON<float> + 0x1p-149L;
        return type == Type::f64 ? std::abs(value) * EPSILON<double> + 0x1p-1074L : 0;
    }
};

struct Tally {
    Number squared_error = 0, squared_norm = 0;
    bool any_finite = false;
    std::string problem;
};

std::string describe(const Array& array, long long element, const Doubt& doubt) {
    std::string place = array.is_uniform() ? "" : ", " + std::to_string(element);
    size_t stride = array.size();
    for (size_t length : array.shape) {
        stride /= length;
        place += ", " + std::to_string(doubt.entry / stride % length);
    }
    const int digits = array.type == Type::f32 ? 9 : array.type == Type::f64 ? 17 : 20;
    char values[128];
    snprintf(values, sizeof values, " is %.*Lg, but should be %.*Lg", digits, doubt.got, digits,
             doubt.expected);
    return array.name + (place.empty() ? "" : "[" + place.substr(2) + "]") + values;
}

void settle_by_rerunning(Element& rerun, long long element, std::vector<Doubt>& doubts) {
    const auto settled = [&](Doubt& doubt) {
        return doubt.settled_by(load(widened(doubt.type), rerun.values(doubt.array), doubt.entry));
    };
    for (int run_number = 1; run_number <= MOST_RERUNS && !doubts.empty(); ++run_number) {
        if (!rerun.compute(element, run_number)) continue;
        size_t open = 0;
        for (Doubt& doubt : doubts) {
            if (!settled(doubt)) doubts[open++] = doubt;
        }
        doubts.resize(open);
    }
}

std::vector<Tally> judge(const Reference& reference, void* const* arrays, void* const* wide_arrays,
                         long long begin, long long end) {
    std::vector<Tally> tallies(reference.arrays.size());
    Element rerun(reference, arrays);
    for (long long element = begin; element < end; ++element) {
        std::vector<Doubt> doubts;
        for (size_t a = 0; a < tallies.size(); ++a) {
            const Array& array = reference.arrays.begin()[a];
            if (!array.is_output() || (array.is_uniform() && element > 0)) continue;
            const size_t first = first_entry(array, element), size = array.size();
            for (size_t entry = 0; entry < size; ++entry) {
                const Number got = load(array.type, arrays[a], first + entry);
                const Number expected = load(widened(array.type), wide_arrays[a], first + entry);
                if (std::isfinite(got) && std::isfinite(expected)) {
                    tallies[a].squared_error += (got - expected) * (got - expected);
                    tallies[a].squared_norm += expected * expected;
                    tallies[a].any_finite = true;
                }
                // A wrong entry costs every rerun, so one for each output is enough.
                Doubt doubt{a, entry, array.type, got, expected};
                if (tallies[a].problem.empty() && !doubt.settled_by(expected))
                    doubts.push_back(doubt);
            }
        }
        settle_by_rerunning(rerun, element, doubts);
        for (const Doubt& doubt : doubts) {
            std::string& problem = tallies[doubt.array].problem;
            if (problem.empty())
                problem = describe(reference.arrays.begin()[doubt.array], element, doubt);
        }
    }
    return tallies;
}

}  // namespace

long long reference(const Reference& reference, long long n, void* const* wide_arrays) {
    const auto first_failures = in_parts(n, [&](long long begin, long long end) {
        Element wide(reference, wide_arrays);
        for (long long element = begin; element < end; ++element) {
            if (!wide.compute(element, 0)) return element;
            for (size_t a = 0; a < reference.arrays.size(); ++a) {
                const Array& array = reference.arrays.begin()[a];
                if (!array.is_output() || (array.is_uniform() && element > 0)) continue;
                const size_t bytes = array.wide_bytes(1);
                std::copy_n(static_cast<char*>(wide.values(a)), bytes,
                            static_cast<char*>(wide_arrays[a]) + element * bytes);
            }
        }
        return -1LL;
    });
    for (long long element : first_failures) {
        if (element >= 0) return element;
    }
    return -1;
}

void compare(const Reference& reference, long long n, void* const* arrays, void* const* wide_arrays,
             fus_verdict* verdicts) {
    const auto parts = in_parts(n, [&](long long begin, long long end) {
        return judge(reference, arrays, wide_arrays, begin, end);
    });
    for (size_t a = 0; a < reference.arrays.size(); ++a) {
        const Array& array = reference.arrays.begin()[a];
        if (!array.is_output()) continue;
        Tally all;
        for (const std::vector<Tally>& part : parts) {
            all.squared_error += part[a].squared_error;
            all.squared_norm += part[a].squared_norm;
            all.any_finite |= part[a].any_finite;
            if (all.problem.empty()) all.problem = part[a].problem;
        }
        if (all.problem.empty() && !all.any_finite && n > 0 && array.size() > 0) {
            all.problem = std::string(array.name) +
                          " has no finite value on this data, so nothing was checked";
        }
        fus_verdict& verdict = *verdicts++;
        verdict.relative_error =
            std::sqrt(all.squared_error / (all.squared_norm > 0 ? all.squared_norm : 1));
        snprintf(verdict.problem, sizeof verdict.problem, "%s", all.problem.c_str());
    }
}

}  // namespace fus::check
