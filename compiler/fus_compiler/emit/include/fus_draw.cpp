// Makes up a program's arguments as its `draw` statements ask, from nothing but a seed.
#include <vector>

#include "fus_numbers.h"

namespace fus::check {
namespace {

double draw_entry(const Array& array, size_t entry, Random random) {
    const bool real = is_real(array.type);
    if (array.draw == Draw::normal) {
        if (array.type == Type::boolean) return random.bits() & 1;
        return real ? random.normal() : std::rint(8 * random.normal());
    }
    const double first = array.first.begin()[entry], second = array.second.begin()[entry];
    if (array.draw == Draw::near) {
        const double value = first + second * random.signed_unit();
        return real ? value : std::rint(value);
    }
    const double low = real ? first : std::ceil(first), high = real ? second : std::ceil(second);
    const double value = low + (high - low) * random.unit();
    if (!real) return std::floor(value);
    return array.type == Type::f32 && float(value) >= high ? low : value;
}

// A A^T / n + I over the last two axes, for a normal A; for integers, n times that.
std::vector<double> draw_spd(const Array& array, Random random) {
    const size_t n = array.shape.end()[-1];
    const bool real = is_real(array.type);
    std::vector<double> a(array.size()), spd(array.size());
    for (double& entry : a) entry = real ? random.normal() : std::rint(random.normal());
    for (size_t at = 0; at < a.size(); ++at) {
        const size_t matrix = at / (n * n) * (n * n), i = at / n % n, j = at % n;
        double sum = i == j ? n : 0;
        for (size_t k = 0; k < n; ++k) sum += a[matrix + i * n + k] * a[matrix + j * n + k];
        spd[at] = real ? sum / n : sum;
    }
    return spd;
}

void draw_row(const Array& array, void* data, size_t row, Random random) {
    const auto spd = array.draw == Draw::spd ? draw_spd(array, random) : std::vector<double>();
    for (size_t entry = 0; entry < array.size(); ++entry) {
        const double value =
            spd.empty() ? draw_entry(array, entry, random.branch(entry)) : spd[entry];
        store(array.type, data, row * array.size() + entry,
              array.type == Type::boolean ? value != 0 : value);
    }
}

}  // namespace

void draw(const Reference& reference, long long n, unsigned long long seed, void* const* arrays) {
    for (size_t a = 0; a < reference.arrays.size(); ++a) {
        const Array& array = reference.arrays.begin()[a];
        for (size_t row = 0; !array.is_output() && row < array.rows(n); ++row) {
            draw_row(array, arrays[a], row, Random{seed}.branch(a).branch(row));
        }
    }
}

}  // namespace fus::check
