// The reference's calls across the batch: each goes through whole arrays in the plainest way.
#ifndef FUS_CHECK_BATCH_H
#define FUS_CHECK_BATCH_H

#include "fus_check_run.h"

namespace fus::check {
namespace {

// An array's values in its wide type.
struct Values {
    const Array* array;
    Type type;
    size_t parts, row_bytes;  // of a row
    char* data;

    Values(const Array& array, void* data)
        : array(&array),
          type(array.wide_type()),
          parts(array.row_parts()),
          row_bytes(array.wide_row_bytes()),
          data(static_cast<char*>(data)) {}

    char* row(long long number) const { return data + number * row_bytes; }
    Number operator[](size_t at) const { return load(type, data, at); }
    void set(size_t at, Number value) const { store(type, data, at, value); }
};

using Operands = std::vector<Values>;

// ---- Totals

// What an operation has made of its terms so far. An infinity stands for an integer's extreme.
class Total {
  public:
    Total(Op op, const Array& terms) : op_(op), type_(terms.part_type()) {
        if (op != Op::sum) value_ = seeks_least() ? INFINITY : -INFINITY;
    }

    void take_in(Number term) {
        if (op_ != Op::sum) compare(term);
        else if (type_ >= Type::f32) add(term);
        else add_wrapping(term);
        ++count_;
    }

    Number result() const {
        if (op_ == Op::argmin || op_ == Op::argmax) return best_at_;
        if (op_ != Op::sum || type_ < Type::f32) return value_;
        return type_ == Type::f32 ? sum<float>() : sum<double>();
    }

  private:
    bool seeks_least() const { return op_ == Op::min || op_ == Op::argmin || op_ == Op::all; }

    // Negated, so that the first NaN wins and then stays.
    void compare(Number term) {
        if (std::isnan(value_) || (seeks_least() ? term >= value_ : term <= value_)) return;
        value_ = term;
        best_at_ = count_;
    }

    // Compensated, in every run: a naive sum's error would excuse that of any kernel.
    void add(double term) {
        const Number sum = value_ + term, added = sum - value_;
        lost_ += (value_ - (sum - added)) + (term - added);
        value_ = sum;
        magnitude_ += std::abs(term);
        whole_ = whole_ && is_whole(term);
    }

    // A good sum is a tree, whose error grows slowly with its depth.
    template <class Declared> double sum() const {
        const double exact = std::isfinite(value_) ? value_ + lost_ : value_;
        const double units = count_ < 2 ? 0 : 1 + std::ilogb(count_) / 8.0;
        return rounded_plainly<Declared>(reordered<Declared>(exact, magnitude_, whole_, units));
    }

    void add_wrapping(Number term) {
        const auto bits = [](Number x) { return x < 0 ? uint64_t(int64_t(x)) : uint64_t(x); };
        const uint64_t sum = bits(value_) + bits(term);
        if (type_ == Type::i32) value_ = int32_t(sum);
        else if (type_ == Type::u32) value_ = uint32_t(sum);
        else if (type_ == Type::i64) value_ = int64_t(sum);
        else value_ = sum;
    }

    Number value_ = 0;
    double lost_ = 0, magnitude_ = 0;
    long long count_ = 0, best_at_ = 0;
    Op op_;
    Type type_;
    bool whole_ = true;
};

void store_results(const std::vector<Total>& totals, Values results, long long row = 0) {
    for (size_t at = 0; at < totals.size(); ++at) {
        results.set(row * totals.size() + at, totals[at].result());
    }
}

void reduce_or_scan(const Step& step, Values terms, Values results, long long n) {
    std::vector<Total> totals(terms.parts, Total(step.op, *terms.array));
    for (long long row = 0; row < n; ++row) {
        for (size_t at = 0; at < terms.parts; ++at) {
            totals[at].take_in(terms[row * terms.parts + at]);
        }
        if (step.kind == Kind::scan) store_results(totals, results, row);
    }
    if (step.kind == Kind::reduce) store_results(totals, results);
}

void scatter(Op op, Values terms, Values indices, Values table, long long n) {
    const List<Length> extent = table.array->extent;
    const long long rows = row_count(extent, run.sizes);
    std::vector<Total> totals(rows * table.parts, Total(op, *terms.array));
    for (size_t sent = 0; sent < n * indices.parts; ++sent) {
        run.row = sent / indices.parts;
        const size_t first = table_row({(long long)indices[sent]}, extent) * table.parts;
        for (size_t at = 0; rows > 0 && at < table.parts; ++at) {
            totals[first + at].take_in(terms[sent * table.parts + at]);
        }
    }
    store_results(totals, table);
}

// ---- The program's own function

// Scans in place, by a tree. Its width differs between runs, as it does between kernels.
class Tree {
  public:
    Tree(const Step& step, const Operands& values, const Operands& others)
        : function_(step.function),
          width_(2 << run.number % 8),
          values_(values),
          pointers_(2 * values.size()) {
        for (const Values& other : others) pointers_.push_back(other.data);
        for (const Values& value : values) {
            pointers_.push_back(combined_.emplace_back(value.parts + 1).data());
        }
    }

    // Of the n rows, only every `stride`th takes part.
    void scan(long long n, long long stride = 1) {
        const long long count = n / stride;
        if (count < 2) return;
        const auto row = [&](long long member) { return (member + 1) * stride - 1; };
        for (long long member = 0; member < count; ++member) {
            if (member % width_ > 0) combine(row(member - 1), row(member));
        }
        scan(n, stride * width_);
        for (long long member = width_; member < count; ++member) {
            if ((member + 1) % width_ > 0) combine(row(member / width_ * width_ - 1), row(member));
        }
    }

  private:
    void combine(long long earlier, long long later) {
        for (size_t v = 0; v < values_.size(); ++v) {
            pointers_[v] = values_[v].row(earlier);
            pointers_[values_.size() + v] = values_[v].row(later);
        }
        run.row = later;
        function_(pointers_.data());
        for (size_t v = 0; v < values_.size(); ++v) {
            memcpy(values_[v].row(later), combined_[v].data(), values_[v].row_bytes);
        }
    }

    void (*function_)(void* const*);
    const long long width_;
    const Operands& values_;
    std::vector<void*> pointers_;
    std::vector<std::vector<double>> combined_;
};

// A reduction is the last row of the scan, and with no rows it stays zero.
void combine_by_function(const Step& step, const Operands& reads, const Operands& writes,
                         long long n) {
    Operands scanned = writes;
    std::vector<std::vector<double>> memory;
    for (size_t v = 0; v < scanned.size(); ++v) {
        if (step.kind == Kind::reduce) {
            scanned[v] = {*reads[v].array, memory.emplace_back(n * reads[v].parts + 1).data()};
        }
        memcpy(scanned[v].data, reads[v].data, n * reads[v].row_bytes);
    }
    Tree(step, scanned, Operands(reads.begin() + writes.size(), reads.end())).scan(n);
    for (size_t v = 0; step.kind == Kind::reduce && n > 0 && v < writes.size(); ++v) {
        memcpy(writes[v].data, scanned[v].row(n - 1), writes[v].row_bytes);
    }
}

// ---- Moving elements

// Rises with the key. Zeros of both signs are equal, and every NaN is last.
uint64_t rank(Number key, Type type) {
    constexpr uint64_t SIGN = 1ULL << 63;
    if (type == Type::u64) return key;
    if (type != Type::f64) return uint64_t(int64_t(key)) ^ SIGN;
    const auto magnitude = with_same_bits<uint64_t>(double(std::abs(key)));
    return std::isnan(key) ? ~0ULL : key < 0 ? SIGN - magnitude : SIGN + magnitude;
}

void sort(Kind kind, Values keys, Values results, long long n) {
    std::vector<std::pair<uint64_t, long long>> order(n);
    for (long long row = 0; row < n; ++row) order[row] = {rank(keys[row], keys.type), row};
    std::sort(order.begin(), order.end());
    for (long long row = 0; row < n; ++row) {
        results.set(row, kind == Kind::argsort ? order[row].second : keys[order[row].second]);
    }
}

// The indices and the results may be uniforms.
void take(Values from, Values indices, Values results, long long n) {
    for (run.row = 0; run.row < row_count(results.array->extent, run.sizes); ++run.row) {
        for (size_t at = 0; at < from.parts; ++at) {
            const size_t own = run.row * from.parts + at;
            const long long wanted = index(indices[own / from.array->scalar_parts()], n);
            results.set(own, from[wanted * from.parts + at]);
        }
    }
}

long long filter(Values keep, Values from, Values results, long long n) {
    long long kept = 0;
    for (long long row = 0; row < n; ++row) {
        if (keep[row] != 0) memcpy(results.row(kept++), from.row(row), from.row_bytes);
    }
    return kept;
}

// ---- Any of them

bool needs_elements(const Step& step) {
    return step.kind == Kind::reduce && step.op >= Op::min && step.op <= Op::argmax;
}

void across_batch(const Step& step, const Operands& reads, const Operands& writes,
                  fus_status& status) {
    const long long n = length(N);
    if (step.function) return combine_by_function(step, reads, writes, n);
    switch (step.kind) {
        case Kind::reduce:
        case Kind::scan: return reduce_or_scan(step, reads[0], writes[0], n);
        case Kind::scatter: return scatter(step.op, reads[0], reads[1], writes[0], n);
        case Kind::take: return take(reads[0], reads[1], writes[0], n);
        case Kind::filter:
            status.kept[writes[0].array->kept] = filter(reads[0], reads[1], writes[0], n);
            return;
        default: return sort(step.kind, reads[0], writes[0], n);
    }
}

}  // namespace
}  // namespace fus::check

#endif
