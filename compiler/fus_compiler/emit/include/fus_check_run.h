// One run of the reference, and how it rounds. Run 0 is in 64 bits, run 1 is in the declared
// precision, and the others round at random; coarse ones do so by far more.
//
// A random rounding follows from the run, the operation's place in its row and the exact result.
// So elements that compute the same round alike, as in any kernel, and their ties stay ties.
#ifndef FUS_CHECK_RUN_H
#define FUS_CHECK_RUN_H

#include "fus_numbers.h"

namespace fus::check {
namespace {

constexpr int LIBM_UNITS = 4;  // the most that CUDA documents for a function of fus
constexpr int FIRST_COARSE_RUN = 1000, COARSE_UNITS = 1024;

template <class T> constexpr double EPSILON = std::numeric_limits<T>::epsilon();

// What a thread is working on.
struct Run {
    int number;
    Sizes sizes;
    Status* status;
    long long row;
    uint64_t place;  // different for each run, step and operation, but not for each row

    bool is_random() const { return number >= 2; }
    bool is_coarse() const { return number >= FIRST_COARSE_RUN; }
    bool skips_zero_terms() const { return number % 3 == 2; }

    Random noise(double exact) const {
        return Random{place}.branch(with_same_bits<uint64_t>(exact));
    }

    // Some errors lean one way in all elements, and add up across the batch.
    Random leaning_noise(double exact) const { return noise(number % 4 == 0 ? 0 : exact); }

    void fail() const { report(status, 0, row); }
};

thread_local Run run;

template <class Declared> double perturbed(double x, int most_units, Random noise) {
    if (run.is_coarse()) {
        return x * (1 + most_units * COARSE_UNITS * EPSILON<Declared> * noise.signed_unit());
    }
    const uint64_t bits = noise.bits();
    if (bits % 4 == 0) return x;  // as inside an FMA
    const int units = int((bits >> 32) * (2 * most_units + 1) >> 32) - most_units;
    return Declared(x * (1 + units * EPSILON<Declared>));
}

template <class Declared> double rounded_plainly(double x) {
    return run.number == 0 ? x : Declared(x);
}

template <class Declared> double rounded_unless(bool is_exact, double x) {
    ++run.place;
    if (is_exact) return x;
    return run.is_random() ? perturbed<Declared>(x, 1, run.noise(x)) : rounded_plainly<Declared>(x);
}

inline bool is_whole(double x) { return std::abs(x) < 0x1p53 && x == (long long)x; }

// A sum as another order of its terms might give it. A partial sum can be as large as all the terms
// together, which is `magnitude`, and `units` of its last place are at stake.
template <class Declared> double reordered(double sum, double magnitude, bool whole, double units) {
    ++run.place;
    const bool exact = whole && magnitude * EPSILON<Declared> < 1;
    if (!run.is_random() || exact || !std::isfinite(magnitude)) return sum;
    if (run.is_coarse()) units *= COARSE_UNITS;
    return sum + magnitude * EPSILON<Declared> * units * run.leaning_noise(sum).signed_unit();
}

}  // namespace
}  // namespace fus::check

#endif
