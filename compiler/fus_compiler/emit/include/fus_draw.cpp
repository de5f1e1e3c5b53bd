// Makes up a program's sizes, and its arguments as its `draw` statements ask, from a seed.
#include "fus_numbers.h"

namespace fus::check {
namespace {

constexpr double BENCH_TRAFFIC_BYTES = 0x1p30;
constexpr long long BENCH_N_WITHOUT_TRAFFIC = 1 << 24;

// ---- Sizes

// The length for which no table along this axis has many more than n rows.
double length_for(const Reference& reference, Length axis, Sizes stated, long long n) {
    double least = n;
    for (const Array& array : reference.arrays) {
        if (std::count(array.extent.begin(), array.extent.end(), axis) == 0) continue;
        double rows = n;
        int open_axes = 0;
        for (Length other : array.extent) {
            if (length(other, stated) < 0) ++open_axes;
            else rows /= std::max(length(other, stated), 1LL);
        }
        least = std::min(least, std::pow(rows, 1.0 / open_axes));
    }
    return least;
}

// Each size gets a little more than the last, so that a kernel cannot take one for another.
std::vector<long long> sizes_for(const Reference& reference, Sizes stated, long long n) {
    std::vector<long long> sizes(stated, stated + 1 + reference.table_sizes.size());
    sizes[0] = n;
    for (size_t k = 1; k < sizes.size(); ++k) {
        if (sizes[k] < 0) sizes[k] = std::ceil(length_for(reference, named(k), stated, n)) + k;
    }
    return sizes;
}

// Only what grows with N counts: the elements, and the tables that are drawn to suit them.
long long bench_n(const Reference& reference, Sizes stated) {
    constexpr long long SAMPLE_N = 1 << 24;
    const auto some = sizes_for(reference, stated, SAMPLE_N);
    const auto none = sizes_for(reference, stated, 0);
    double bytes = 0;
    for (const Array& array : reference.arrays) {
        if (array.role == Role::intermediate) continue;
        bytes += array.bytes(some.data()) - array.bytes(none.data());
    }
    const double element_bytes = bytes / SAMPLE_N;
    if (element_bytes < 1) return BENCH_N_WITHOUT_TRAFFIC;
    return std::max(1.0, BENCH_TRAFFIC_BYTES / element_bytes);
}

// ---- Data

// The data of one row after another.
class Drawer {
  public:
    Drawer(const Array& array, Sizes sizes)
        : array_(array),
          type_(array.part_type()),
          parts_(array.row_parts()),
          added_{double(length(array.drawing.first.added, sizes)),
                 double(length(array.drawing.second.added, sizes))} {}

    void draw_row(void* data, size_t row, Random random) {
        random_ = random;
        has_spare_ = false;
        if (array_.drawing.kind == Draw::spd) draw_factor();
        for (size_t at = 0; at < parts_; ++at) {
            const double value = draw_part(at);
            store(type_, data, row * parts_ + at, type_ == Type::boolean ? value != 0 : value);
        }
    }

  private:
    double draw_part(size_t at) {
        const Drawing& drawing = array_.drawing;
        if (drawing.kind == Draw::normal) return normal_for_type();
        if (drawing.kind == Draw::spd) return spd_part(at);
        const auto part = [&](const auto& parts) { return parts.begin()[at % parts.size()]; };
        const double first = part(drawing.first.parts) + added_[0];
        const double second = part(drawing.second.parts) + added_[1];
        if (drawing.kind == Draw::between) return between(first, second);
        return fitted(first + second * random_.signed_unit());
    }

    double fitted(double value) const { return array_.is_real() ? value : std::rint(value); }

    double normal_for_type() {
        switch (type_) {
            case Type::boolean: return random_.bits() % 2;
            case Type::u8: return random_.bits() % 256;
            case Type::u32:
            case Type::u64: return std::abs(std::rint(8 * normal()));
            default: return array_.is_real() ? normal() : std::rint(8 * normal());
        }
    }

    // Marsaglia's polar method, which gives two at a time.
    double normal() {
        if (std::exchange(has_spare_, !has_spare_)) return spare_;
        double x, y, squared_radius;
        do {
            x = random_.signed_unit();
            y = random_.signed_unit();
            squared_radius = x * x + y * y;
        } while (squared_radius >= 1 || squared_radius == 0);
        const double stretch = std::sqrt(-2 * std::log(squared_radius) / squared_radius);
        spare_ = y * stretch;
        return x * stretch;
    }

    double between(double low, double high) {
        if (!array_.is_real()) low = std::ceil(low), high = std::ceil(high);
        const double value = low + (high - low) * random_.unit();
        if (!array_.is_real()) return std::floor(value);
        return as_stored(value) < high ? value : low;
    }

    double as_stored(double x) const {
        return type_ == Type::f64 ? x : type_ == Type::f32 ? float(x) : narrowed(type_, x);
    }

    void draw_factor() {
        factor_.resize(parts_ / array_.scalar_parts());
        for (Complex& entry : factor_) {
            entry = {fitted(normal()), array_.is_complex() ? normal() : 0};
        }
    }

    // A A^H / n + I over the last two axes, for a normal A; for integers, n times that.
    double spd_part(size_t at) const {
        const bool is_imaginary = array_.is_complex() && at % 2;
        const size_t n = array_.shape.end()[-1], entry = at / array_.scalar_parts();
        const size_t i = entry / n % n, j = entry % n;
        const Complex* const matrix = &factor_[entry - i * n - j];
        // One triangle is computed for both, since an FMA would round them differently.
        const Complex *a = matrix + std::max(i, j) * n, *b = matrix + std::min(i, j) * n;
        double sum = i == j && !is_imaginary ? n : 0;
        for (size_t k = 0; k < n; ++k) {
            sum += is_imaginary ? a[k].im * b[k].re - a[k].re * b[k].im
                                : a[k].re * b[k].re + a[k].im * b[k].im;
        }
        if (is_imaginary) sum *= (i > j) - (i < j);
        return array_.is_real() ? sum / n : sum;
    }

    const Array& array_;
    const Type type_;
    const size_t parts_;
    const double added_[2];
    Random random_ = {};
    double spare_ = 0;
    bool has_spare_ = false;
    std::vector<Complex> factor_;
};

}  // namespace

void choose_sizes(const Reference& reference, long long* sizes) {
    long long* size = sizes + 1;
    for (const TableSize& table_size : reference.table_sizes) {
        if (*size < 0) *size = table_size.drawn;
        ++size;
    }
    const long long n = sizes[0] < 0 ? bench_n(reference, sizes) : sizes[0];
    const std::vector<long long> chosen = sizes_for(reference, sizes, n);
    std::copy(chosen.begin(), chosen.end(), sizes);
}

void draw(const Reference& reference, Sizes sizes, unsigned long long seed, void* const* arrays) {
    for (size_t a = 0; a < reference.arrays.size() && reference[a].role == Role::argument; ++a) {
        const Random random = Random{seed}.branch(a);
        in_parts(row_count(reference[a].extent, sizes), [&](int, long long begin, long long end) {
            Drawer drawer(reference[a], sizes);
            for (long long row = begin; row < end; ++row) {
                drawer.draw_row(arrays[a], row, random.branch(row));
            }
        });
    }
}

}  // namespace fus::check
