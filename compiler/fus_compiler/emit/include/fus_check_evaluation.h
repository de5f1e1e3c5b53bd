// Runs the reference's steps on a window of the batch. Where the elements are independent it is one
// of them, so that such a program needs no memory for N of anything; else it is all of them.
#ifndef FUS_CHECK_EVALUATION_H
#define FUS_CHECK_EVALUATION_H

#include "fus_check_batch.h"

namespace fus::check {
namespace {

using Memory = std::vector<std::vector<double>>;

// A failed index reads row 0, so even an empty array has one.
Values allocate(Memory& memory, const Array& array, long long rows) {
    const size_t bytes = std::max(rows, 1LL) * array.wide_row_bytes();
    return {array, memory.emplace_back(bytes / sizeof(double) + 1).data()};
}

void widen(const void* argument, long long first_row, long long rows, Values wide) {
    const Type type = wide.array->part_type();
    for (size_t at = 0; at < rows * wide.parts; ++at) {
        wide.set(at, load(type, argument, first_row * wide.parts + at));
    }
}

// A program with its arguments, which all windows share.
class Batch {
  public:
    Batch(const Reference& reference, Sizes sizes, void* const* arrays)
        : reference(reference), sizes(sizes), arrays(arrays), whole_(reference.arrays.size()) {
        for (const Step& step : reference.steps) {
            const bool over_table = step.extent.size() > 0 && !is_batch(step.extent);
            if (step.kind != Kind::map || over_table) is_one_window = true;
            if (needs_elements(step) && sizes[0] == 0) is_refused = true;
        }
        for (size_t a = 0; a < reference.arrays.size(); ++a) {
            if (reference[a].role != Role::argument || reference[a].is_batched()) continue;
            const long long rows = row_count(reference[a].extent, sizes);
            const Values wide = allocate(memory_, reference[a], rows);
            widen(arrays[a], 0, rows, wide);
            whole_[a] = wide.data;
        }
    }

    long long window_count() const { return is_one_window ? 1 : sizes[0]; }

    long long rows_in_window(List<Length> extent) const {
        return is_batch(extent) && !is_one_window ? 1 : row_count(extent, sizes);
    }

    // The wide values of a uniform or a table that is an argument; else null.
    void* whole(size_t array) const { return whole_[array]; }

    const Reference& reference;
    const Sizes sizes;
    void* const* const arrays;
    bool is_one_window = sizes[0] == 0, is_refused = false;

  private:
    Memory memory_;
    std::vector<void*> whole_;
};

class Window {
  public:
    explicit Window(const Batch& batch) : batch_(batch) {
        for (const Array& array : batch.reference.arrays) {
            void* const whole = batch.whole(values_.size());
            values_.push_back(whole ? Values(array, whole)
                                    : allocate(memory_, array, batch.rows_in_window(array.extent)));
        }
    }

    // A window's number is that of its first element.
    void move_to(long long number) {
        first_ = number;
        for (size_t a = 0; a < values_.size(); ++a) {
            const Array& array = *values_[a].array;
            if (array.role != Role::argument || !array.is_batched()) continue;
            widen(batch_.arrays[a], first_, batch_.rows_in_window(array.extent), values_[a]);
        }
    }

    // Gives the first element that fails, and the filters' counts.
    const fus_status& compute(int run_number) {
        Status failures = {};
        Random places = Random{}.branch(run_number);
        for (const Step& step : batch_.reference.steps) {
            const Run start = {run_number, batch_.sizes, &failures, first_, places.bits()};
            if (step.kind == Kind::map) {
                map(step, start);
            } else {
                run = start;
                across_batch(step, operands(step.reads), operands(step.writes), status_);
            }
        }
        status_.fault = failures.fault;
        return status_;
    }

    const Values& operator[](size_t array) const { return values_[array]; }

    // Of the whole array, this window answers for `own_rows` from `first_row` on.
    long long first_row(const Array& array) const { return array.is_batched() ? first_ : 0; }
    long long own_rows(const Array& array) const {
        return array.is_batched() || first_ == 0 ? batch_.rows_in_window(array.extent) : 0;
    }

    void copy_outputs(void* const* wide_arrays) const {
        for (size_t a = 0; a < values_.size(); ++a) {
            const Array& array = *values_[a].array;
            if (array.role != Role::output) continue;
            std::copy_n(values_[a].data, own_rows(array) * values_[a].row_bytes,
                        Values(array, wide_arrays[a]).row(first_row(array)));
        }
    }

  private:
    // A map takes its own row of each array, but all of a table that it reads.
    void map(const Step& step, const Run& start) const {
        in_parts(batch_.rows_in_window(step.extent), [&](int, long long begin, long long end) {
            Frame frame;
            void** const pointers = frame.take<void*>(step.reads.size() + step.writes.size());
            for (long long row = begin; row < end; ++row) {
                void** next = pointers;
                for (int a : step.reads) {
                    *next++ = values_[a].row(values_[a].array->is_batched() ? row : 0);
                }
                for (int a : step.writes) *next++ = values_[a].row(row);
                run = start;
                run.row += row;
                step.function(pointers);
            }
        });
    }

    Operands operands(List<int> arrays) const {
        Operands chosen;
        for (int a : arrays) chosen.push_back(values_[a]);
        return chosen;
    }

    const Batch& batch_;
    Memory memory_;
    Operands values_;
    long long first_ = 0;
    fus_status status_ = {};
};

}  // namespace
}  // namespace fus::check

#endif
