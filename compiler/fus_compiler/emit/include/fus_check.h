// What check.cpp is made of: arithmetic for the reference, drawing data, and judging results.
// Every program includes this file, so the definitions are in fus_check.cpp and fus_draw.cpp.
#ifndef FUS_CHECK_H
#define FUS_CHECK_H

#include <initializer_list>
#include <utility>

#include "fus_math.h"
#include "fus_types.h"

// How a run of the kernels, or of the reference, has ended.
struct fus_ending {
    fus_status status;
    bool refused_empty_batch;
};

// How the ending, or one output, compares with the reference's.
struct fus_verdict {
    double relative_error;  // in the 2-norm, over the entries that are finite on both sides
    char problem[256];      // empty if it is right
};

namespace fus::check {

template <class T> using List = std::initializer_list<T>;

enum class Type { boolean, u8, i32, u32, i64, u64, f16, bf16, f32, f64, c64, c128 };

// ---- Arithmetic

// The reference holds every float in a double, and passes each inexact result through one of
// these with its declared type. How they round depends on the run: not at all; as the declared
// type does; or at random, in any of the ways that a correct kernel might.
template <class Declared> double rounded(double exact);
template <class Declared> double product(double a, double b);  // may fuse into an addition
template <class Declared> double term(double a, double b);     // and may be skipped if one is 0
template <class Declared> double approximate(double exact);    // may be a few units off

// The nearest f16 or bf16, in every run: a program asks for this rounding, and it has one answer.
double narrowed(Type type, double exact);

// Terms that a kernel may add in any order.
template <class Declared> class Sum {
  public:
    void add(double x);
    void add_product(double a, double b) { add(term<Declared>(a, b)); }
    double total() const;

  private:
    double sum_ = 0, magnitude_ = 0;
    bool whole_ = true;
};

struct Complex {
    double re, im;

    Complex conj() const { return {re, -im}; }
    Complex operator-() const { return {-re, -im}; }
    Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
    Complex operator-(Complex other) const { return {re - other.re, im - other.im}; }
    bool operator==(Complex other) const { return re == other.re && im == other.im; }
    bool operator!=(Complex other) const { return !(*this == other); }
};

template <class Declared> Complex rounded(Complex exact) {
    return {rounded<Declared>(exact.re), rounded<Declared>(exact.im)};
}

template <class Declared> Complex approximate(Complex exact) {
    return {approximate<Declared>(exact.re), approximate<Declared>(exact.im)};
}

template <class Declared> Complex product(Complex a, Complex b) {
    const auto times = [](double x, double y) { return term<Declared>(x, y); };
    return rounded<Declared>(
        Complex{times(a.re, b.re) - times(a.im, b.im), times(a.re, b.im) + times(a.im, b.re)});
}

template <class Declared> class ComplexSum {
  public:
    void add(Complex z) { re_.add(z.re), im_.add(z.im); }
    void add_product(Complex a, Complex b) {
        re_.add_product(a.re, b.re), re_.add_product(-a.im, b.im);
        im_.add_product(a.re, b.im), im_.add_product(a.im, b.re);
    }
    Complex total() const { return {re_.total(), im_.total()}; }

  private:
    Sum<Declared> re_, im_;
};

// ---- Places

// N and then the tables' sizes, in the order of the C interface.
using Sizes = const long long*;

// The length of a leading axis: a number, or `named(k)` for the kth of the sizes.
using Length = long long;
constexpr Length named(int size) { return ~size; }
constexpr Length N = named(0);

inline long long length(Length axis, Sizes sizes) { return axis < 0 ? sizes[~axis] : axis; }

inline bool is_batch(List<Length> extent) { return extent.size() > 0 && *extent.begin() == N; }

inline long long row_count(List<Length> extent, Sizes sizes) {
    long long rows = 1;
    for (Length axis : extent) rows *= length(axis, sizes);
    return rows;
}

// In the run in progress.
long long length(Length axis);
long long current_row();  // of the batch, or of the table that is being computed

// Run-time indices as offsets. One that is out of range fails the element, and gives 0.
long long index(long long i, long long size);  // a negative one counts from the end
long long table_row(List<long long> indices, List<Length> extent);

// Memory for the values of one call, off the stack since a value may have any size.
class Frame {
  public:
    Frame();
    ~Frame();
    template <class T> T* take(size_t count) {
        return static_cast<T*>(take_bytes(count * sizeof(T)));
    }

  private:
    void* take_bytes(size_t bytes);
    size_t taken_before_;
};

// ---- Programs

enum class Role { argument, output, intermediate };
enum class Draw { normal, spd, between, near };

// An argument of a `draw` statement: a number for each part of a row, plus a length.
struct Bound {
    List<double> parts = {};
    Length added = 0;
};

struct Drawing {
    Draw kind = Draw::normal;
    Bound first = {}, second = {};
};

// Rows of one shape. A complex scalar has two parts, and any other has one.
struct Array {
    const char* name;
    Role role;
    Type type;
    List<Length> extent;  // empty for a uniform
    List<size_t> shape;
    Drawing drawing = {};
    int kept = -1;  // for a filter's output, the number of its count in the status

    bool is_batched() const { return is_batch(extent); }
    bool is_complex() const { return type >= Type::c64; }
    bool is_real() const { return type >= Type::f16; }

    Type part_type() const {
        return type == Type::c64 ? Type::f32 : type == Type::c128 ? Type::f64 : type;
    }
    Type wide_type() const { return is_real() ? Type::f64 : type == Type::u8 ? Type::i32 : type; }

    size_t scalar_parts() const { return is_complex() ? 2 : 1; }
    size_t row_parts() const {
        size_t parts = scalar_parts();
        for (size_t length : shape) parts *= length;
        return parts;
    }
    size_t row_bytes() const { return row_parts() * bytes_of(part_type()); }
    size_t wide_row_bytes() const { return row_parts() * bytes_of(wide_type()); }
    size_t bytes(Sizes sizes) const { return row_count(extent, sizes) * row_bytes(); }

    static size_t bytes_of(Type part) {
        constexpr size_t BYTES[] = {1, 1, 4, 4, 8, 8, 2, 2, 4, 8};
        return BYTES[int(part)];
    }
};

enum class Kind { map, reduce, scan, sort, argsort, take, filter, scatter };
enum class Op { none, sum, min, max, argmin, argmax, any, all };

// A stretch of calls that runs once for each row of `extent`, or one call across the batch.
struct Step {
    Kind kind;
    Op op;
    List<Length> extent;
    List<int> reads, writes;          // numbers of arrays
    void (*function)(void* const*);  // a map's, or the program's own of a reduce or scan
};

template <class... Pointers, size_t... AT>
void spread(void (*function)(Pointers...), void* const* pointers, std::index_sequence<AT...>) {
    function(static_cast<Pointers>(pointers[AT])...);
}

template <class... Pointers> constexpr auto places(void (*)(Pointers...)) {
    return std::index_sequence_for<Pointers...>();
}

// A generated function as a step holds it.
template <auto FUNCTION> void untyped(void* const* pointers) {
    spread(FUNCTION, pointers, places(FUNCTION));
}

struct TableSize {
    const char* name;
    long long drawn;  // negative unless the program was parsed with it
};

struct Reference {
    List<TableSize> table_sizes;
    List<Array> arrays;  // the arguments, the outputs, and then what only steps see
    List<Step> steps;

    const Array& operator[](size_t array) const { return arrays.begin()[array]; }
};

// Replaces each negative size: N by a benchmark's, and a table's by one that suits N.
void choose_sizes(const Reference&, long long* sizes);

// Each function below takes a pointer for each argument and output. Wide outputs have the type
// that the reference computes in; arguments never do.

// Fills the arguments. A row's data depends only on its number, the seed and its bounds.
void draw(const Reference&, Sizes, unsigned long long seed, void* const* arrays);

// Fills the outputs in 64 bits.
void reference(const Reference&, Sizes, void* const* wide_arrays, fus_ending*);

// Writes a verdict on the ending, and then one on each output if the kernels ran to their end.
void compare(const Reference&, Sizes, void* const* arrays, const fus_ending*,
             void* const* wide_arrays, const fus_ending* expected, fus_verdict* verdicts);

// ---- The check executable, in fus_driver.cpp

struct Program {
    const char* name;
    const Reference& reference;
    long long distinct;  // the most elements to draw before repeating them; 0 if none may repeat
    long long check_n;
    const char* drawing_hint;  // for an index that is out of range
    int (*launch)(Sizes, void* const* arrays, void* workspace, fus_status*);
    size_t (*workspace_bytes)(Sizes);
    bool (*can_fail)();
    int (*status_message)(const fus_status*, char* text, size_t capacity);
    const char* (*error_message)(int error);
    int (*kernel_count)();
    int (*describe_kernel)(int kernel, fus_kernel_info*);
};

int drive(const Program&, int argc, char** argv);

}  // namespace fus::check

#endif
