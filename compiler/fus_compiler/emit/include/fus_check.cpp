// The reference's arithmetic, and the functions that run it and judge by it.
#include "fus_check_judge.h"

namespace fus::check {
namespace {

thread_local Memory frame_memory;
thread_local size_t frame_memory_taken;

// Short numbers such as 3 or 0.25 stay exact, or programs that count in floats could not be judged.
bool is_short(double x) { return float(x) == x; }

}  // namespace

// ---- Arithmetic

template <class Declared> double rounded(double exact) {
    return rounded_unless<Declared>(is_short(exact), exact);
}

// 0.1 * 10 is short in a double and yet inexact, which an FMA would show.
template <class Declared> double product(double a, double b) {
    return rounded_unless<Declared>(is_short(a) && is_short(b) && is_short(a * b), a * b);
}

template <class Declared> double term(double a, double b) {
    const double unskipped = product<Declared>(a, b);
    return run.skips_zero_terms() && (a == 0 || b == 0) ? 0 : unskipped;
}

template <class Declared> double approximate(double exact) {
    ++run.place;
    if (!run.is_random()) return rounded_plainly<Declared>(exact);
    return perturbed<Declared>(exact, LIBM_UNITS, run.leaning_noise(exact));
}

double narrowed(Type type, double exact) {
    return Half(type).value(Half(type).nearest_bits(exact));
}

template <class Declared> void Sum<Declared>::add(double x) {
    sum_ = rounded<Declared>(sum_ + x);
    magnitude_ += std::abs(x);
    whole_ = whole_ && is_whole(x);
}

template <class Declared> double Sum<Declared>::total() const {
    return reordered<Declared>(sum_, magnitude_, whole_, 1);
}

template double rounded<float>(double);
template double rounded<double>(double);
template double product<float>(double, double);
template double product<double>(double, double);
template double term<float>(double, double);
template double term<double>(double, double);
template double approximate<float>(double);
template double approximate<double>(double);
template class Sum<float>;
template class Sum<double>;

// ---- Places

long long length(Length axis) { return length(axis, run.sizes); }
long long current_row() { return run.row; }

long long index(long long i, long long size) {
    if (-size <= i && i < size) return i < 0 ? i + size : i;
    return run.fail(), 0;
}

long long table_row(List<long long> indices, List<Length> extent) {
    long long row = 0;
    const Length* axis = extent.begin();
    for (long long i : indices) {
        const long long size = length(*axis++);
        if (i < 0 || i >= size) return run.fail(), 0;
        row = row * size + i;
    }
    return row;
}

Frame::Frame() : taken_before_(frame_memory_taken) {}
Frame::~Frame() { frame_memory_taken = taken_before_; }

void* Frame::take_bytes(size_t bytes) {
    if (frame_memory_taken == frame_memory.size()) frame_memory.emplace_back();
    std::vector<double>& memory = frame_memory[frame_memory_taken++];
    memory.resize(std::max(memory.size(), bytes / sizeof(double) + 1));
    return memory.data();
}

// ---- Running

void reference(const Reference& reference, Sizes sizes, void* const* wide_arrays,
               fus_ending* ending) {
    const Batch batch(reference, sizes, wide_arrays);
    *ending = {{}, batch.is_refused};
    if (batch.is_refused) return;
    Status failures = {};
    in_parts(batch.window_count(), [&](int, long long begin, long long end) {
        Window window(batch);
        for (long long number = begin; number < end; ++number) {
            window.move_to(number);
            const fus_status& status = window.compute(0);
            if (number == 0) ending->status = status;
            if (status.fault) report(&failures, 0, fault_element({status.fault}));
            window.copy_outputs(wide_arrays);
        }
    });
    ending->status.fault = failures.fault;
}

// ---- Judging

namespace {

void set_problem(fus_verdict& verdict, const std::string& problem) {
    if (verdict.problem[0]) return;
    snprintf(verdict.problem, sizeof verdict.problem, "%s", problem.c_str());
}

std::string problem_with_failure(const Batch& batch, long long element) {
    Window window(batch);
    window.move_to(element % batch.window_count());  // The batch may have repeated these elements.
    if (can_end(batch, window, true)) return "";
    return "a kernel reported an index out of range in element " + std::to_string(element) +
           ", but none is";
}

fus_verdict verdict_on(const Array& array, size_t output, const std::vector<Findings>& parts,
                       long long n) {
    fus_verdict verdict = {};
    Number squared_error = 0, squared_norm = 0;
    bool any_entry = false, any_finite = false;
    for (const Findings& part : parts) {
        const Output& judged = part.outputs[output];
        squared_error += judged.squared_error;
        squared_norm += judged.squared_norm;
        any_entry |= judged.any_entry;
        any_finite |= judged.any_finite;
        set_problem(verdict, judged.problem);
    }
    if (n > 0 && any_entry && !any_finite) {
        set_problem(verdict, std::string(array.name) +
                                 " has no finite value on this data, so nothing was checked");
    }
    verdict.relative_error = std::sqrt(squared_error / (squared_norm > 0 ? squared_norm : 1));
    return verdict;
}

}  // namespace

void compare(const Reference& reference, Sizes sizes, void* const* arrays, const fus_ending* ending,
             void* const* wide_arrays, const fus_ending* expected, fus_verdict* verdicts) {
    fus_verdict& on_ending = verdicts[0] = {};
    if (ending->refused_empty_batch != expected->refused_empty_batch) {
        return set_problem(on_ending, ending->refused_empty_batch
                                          ? "the run failed for want of elements, but needs none"
                                          : "the run did not fail, though it needs an element");
    }
    if (ending->refused_empty_batch) return;

    const Batch batch(reference, sizes, arrays);
    if (const auto fault = ending->status.fault) {
        return set_problem(on_ending, problem_with_failure(batch, fault_element({fault})));
    }
    const Results got = {arrays, ending->status}, wanted = {wide_arrays, expected->status};
    std::vector<Findings> parts(part_count(batch.window_count()));
    in_parts(batch.window_count(), [&](int part, long long begin, long long end) {
        parts[part].judge(batch, got, wanted, begin, end);
    });
    for (const Findings& part : parts) set_problem(on_ending, part.missed_failure);
    size_t output = 0;
    for (const Array& array : reference.arrays) {
        if (array.role != Role::output) continue;
        verdicts[1 + output] = verdict_on(array, output, parts, sizes[0]);
        ++output;
    }
}

}  // namespace fus::check
