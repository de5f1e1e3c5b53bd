// Judges results by the reference. It knows nothing of kernels or plans.
//
// No fixed tolerance suits both a well-conditioned entry and one after cancellation, and at a
// discontinuity two correct kernels may differ by any amount. So an entry that is not plainly
// right is judged by how far rounding alone can move it: its window is run again in the declared
// precision, then with random roundings, until the entry lies near the range of those runs.
#ifndef FUS_CHECK_JUDGE_H
#define FUS_CHECK_JUDGE_H

#include <cstdio>
#include <string>

#include "fus_check_evaluation.h"

namespace fus::check {
namespace {

constexpr int MOST_ELEMENT_RERUNS = 256, MOST_BATCH_RERUNS = 96, COARSE_RUNS = 7;
constexpr double RANGE_MARGIN = 4, WILD_RANGE_MARGIN = 4096;  // widths of the range of reruns
constexpr double UNIT_MARGIN = 2;                             // units in the last place

int most_reruns(const Batch& batch) {
    return batch.is_one_window ? MOST_BATCH_RERUNS : MOST_ELEMENT_RERUNS;
}

// Whether the window fails in some run, or gets through in some run, as `failing` asks.
bool can_end(const Batch& batch, Window& window, bool failing) {
    for (int run_number = 0; run_number <= most_reruns(batch); ++run_number) {
        if ((window.compute(run_number).fault != 0) == failing) return true;
    }
    return false;
}

// f16 and bf16 get no margin: what is rounded to them is far more accurate than they are.
Number last_place(Type type, Number value) {
    if (type == Type::f32) return std::abs(value) * EPSILON<float> + 0x1p-149L;
    return type == Type::f64 ? std::abs(value) * EPSILON<double> + 0x1p-1074L : 0;
}

// The finite values that the reference has given for a number, less the kernel's.
class Range {
  public:
    bool reaches(Number got, Number value, Type type) {
        if (got == value || (std::isnan(got) && std::isnan(value))) return true;
        if (!std::isfinite(got) || !std::isfinite(value)) return false;
        low_ = std::min<double>(low_, value - got);
        high_ = std::max<double>(high_, value - got);
        return is_near(0, RANGE_MARGIN, UNIT_MARGIN * last_place(type, value));
    }

    // Dividing by rounding noise, as at a singular matrix, leaves under two digits right and gives
    // outliers far beyond the range. Unlike other noise, it does not grow with the roundings.
    bool is_wild_enough(Number got, Number coarse_value) {
        const bool lacks_digits = 100 * (high_ - low_) > std::abs(got + low_);
        if (lacks_digits && is_near(coarse_value - got, RANGE_MARGIN)) ++unmoved_runs_;
        return 2 * unmoved_runs_ > COARSE_RUNS && is_near(0, WILD_RANGE_MARGIN);
    }

  private:
    bool is_near(Number offset, double widths, Number more = 0) const {
        const Number margin = widths * (high_ - low_) + more;
        return low_ - margin <= offset && offset <= high_ + margin;
    }

    double low_ = INFINITY, high_ = -INFINITY;
    int unmoved_runs_ = 0;
};

// What the kernels gave, or the reference.
struct Results {
    void* const* arrays;
    const fus_status& status;
};

// One output, judged window by window.
class Output {
  public:
    Output(const Batch& batch, size_t number, Results got, Results expected)
        : sizes_(batch.sizes),
          array_(batch.reference[number]),
          number_(number),
          got_(got),
          expected_(expected) {}

    // Passes what is plainly right. A wrong entry costs every rerun, so one is enough.
    void open(const Window& window) {
        const size_t parts = array_.row_parts();
        first_ = window.first_row(array_) * parts;
        const size_t count = filled_rows(got_.status, window.own_rows(array_)) * parts;
        const size_t known = filled_rows(expected_.status, window.own_rows(array_)) * parts;
        for (size_t at = 0; at < count; ++at) {
            Doubt doubt{at, {}};
            if (at < known) {
                const Number value = expected(at);
                measure(got(at), value);
                if (doubt.range.reaches(got(at), value, array_.part_type())) continue;
            }
            if (problem.empty()) doubts_.push_back(doubt);
        }
        is_count_open_ = array_.kept >= 0 && !reaches_count(expected_.status);
    }

    bool is_open() const { return is_count_open_ || !doubts_.empty(); }

    void settle(const Window& rerun, const fus_status& status) {
        drop_doubts(rerun, status, [&](Range& range, Number got, Number value) {
            return range.reaches(got, value, array_.part_type());
        });
        is_count_open_ = is_count_open_ && !reaches_count(status);
    }

    void settle_wild(const Window& coarse_run, const fus_status& status) {
        drop_doubts(coarse_run, status, [&](Range& range, Number got, Number value) {
            return array_.is_real() && range.is_wild_enough(got, value);
        });
    }

    void close() {
        if (is_count_open_ || (!doubts_.empty() && is_past_count(doubts_[0].at))) {
            problem = std::string(array_.name) + " keeps " + std::to_string(kept(got_.status)) +
                      " elements, but should keep " + std::to_string(kept(expected_.status));
        } else if (!doubts_.empty()) {
            problem = describe(doubts_[0].at);
        }
        doubts_.clear();
    }

    Number squared_error = 0, squared_norm = 0;
    bool any_entry = false, any_finite = false;
    std::string problem;

  private:
    struct Doubt {
        size_t at;  // in the window
        Range range;
    };

    template <class Settles>
    void drop_doubts(const Window& rerun, const fus_status& status, Settles settles) {
        const Values& values = rerun[number_];
        const size_t known = filled_rows(status, rerun.own_rows(array_)) * values.parts;
        size_t open = 0;
        for (Doubt& doubt : doubts_) {
            const size_t at = doubt.at;
            if (at >= known || !settles(doubt.range, got(at), values[at])) doubts_[open++] = doubt;
        }
        doubts_.resize(open);
    }

    Number got(size_t at) const {
        return load(array_.part_type(), got_.arrays[number_], first_ + at);
    }
    Number expected(size_t at) const {
        return load(array_.wide_type(), expected_.arrays[number_], first_ + at);
    }

    long long kept(const fus_status& status) const { return status.kept[array_.kept]; }
    long long filled_rows(const fus_status& status, long long rows) const {
        return array_.kept < 0 ? rows : std::clamp(kept(status), 0LL, rows);
    }
    bool is_past_count(size_t at) const {
        return array_.kept >= 0 && at >= kept(expected_.status) * array_.row_parts();
    }
    bool reaches_count(const fus_status& status) {
        const long long count = kept(got_.status);
        return 0 <= count && count <= sizes_[0] && counts_.reaches(count, kept(status), Type::i64);
    }

    void measure(Number got, Number expected) {
        any_entry = true;
        if (!std::isfinite(got) || !std::isfinite(expected)) return;
        squared_error += (got - expected) * (got - expected);
        squared_norm += expected * expected;
        any_finite = true;
    }

    std::string describe(size_t at) const {
        size_t rest = (first_ + at) / array_.scalar_parts();
        std::string place;
        const auto take_axis = [&](size_t length) {
            place = std::to_string(rest % length) + (place.empty() ? "" : ", ") + place;
            rest /= length;
        };
        for (auto axis = array_.shape.end(); axis != array_.shape.begin();) take_axis(*--axis);
        for (auto axis = array_.extent.end(); axis != array_.extent.begin();) {
            take_axis(length(*--axis, sizes_));
        }
        const char* const part = !array_.is_complex() ? "" : at % 2 ? ".imag" : ".real";
        const int digits = !array_.is_real() ? 20 : array_.part_type() == Type::f64 ? 17 : 9;
        char values[128];
        snprintf(values, sizeof values, "%s is %.*Lg, but should be %.*Lg", part, digits, got(at),
                 digits, expected(at));
        return array_.name + (place.empty() ? "" : "[" + place + "]") + values;
    }

    const Sizes sizes_;
    const Array& array_;
    const size_t number_;
    const Results got_, expected_;
    size_t first_ = 0;  // the window's first part in the whole array
    std::vector<Doubt> doubts_;
    Range counts_;
    bool is_count_open_ = false;
};

// Consecutive windows, judged by one thread.
struct Findings {
    std::vector<Output> outputs;
    std::string missed_failure;

    void judge(const Batch& batch, Results got, Results expected, long long begin, long long end) {
        for (size_t a = 0; a < batch.reference.arrays.size(); ++a) {
            if (batch.reference[a].role != Role::output) continue;
            outputs.emplace_back(batch, a, got, expected);
        }
        Window window(batch);
        for (long long number = begin; number < end && missed_failure.empty(); ++number) {
            window.move_to(number);
            if (expected.status.fault && !can_end(batch, window, false)) {
                missed_failure = "no kernel reported the index out of range in element " +
                                 std::to_string(fault_element({window.compute(0).fault}));
            } else {
                judge_window(batch, window);
            }
        }
    }

    void judge_window(const Batch& batch, Window& window) {
        for (Output& output : outputs) output.open(window);
        for (int run_number = 1; run_number <= most_reruns(batch) && any_open(); ++run_number) {
            const fus_status& status = window.compute(run_number);
            for (Output& output : outputs) output.settle(window, status);
        }
        for (int coarse = 0; coarse < COARSE_RUNS && any_open(); ++coarse) {
            const fus_status& status = window.compute(FIRST_COARSE_RUN + coarse);
            for (Output& output : outputs) output.settle_wild(window, status);
        }
        for (Output& output : outputs) output.close();
    }

    bool any_open() const {
        return std::any_of(outputs.begin(), outputs.end(), [](auto& o) { return o.is_open(); });
    }
};

}  // namespace
}  // namespace fus::check

#endif
