// What check.cpp is made of: arithmetic for the reference, drawing data, and judging results.
// Every program includes this file, so the definitions are in fus_check.cpp and fus_draw.cpp.
#ifndef FUS_CHECK_H
#define FUS_CHECK_H

#include <initializer_list>

#include "fus_math.h"
#include "fus_types.h"

// How one output compares with the reference.
struct fus_verdict {
    double relative_error;  // in the 2-norm, over the entries that are finite on both sides
    char problem[256];      // empty if the output is right
};

namespace fus::check {

// ---- Arithmetic

// The reference holds every float in a double, and passes each inexact result through one of
// these with its declared type. How they round depends on the run: not at all; as the declared
// type does; or at random, in any of the ways that a correct kernel might.
template <class Declared> double rounded(double exact);
template <class Declared> double product(double a, double b);  // may fuse into an addition
template <class Declared> double approximate(double exact);    // may be a few units off

// Terms that a kernel may add in any order.
template <class Declared> class Sum {
  public:
    void add(double term);
    void add_product(double a, double b);
    double total() const;

  private:
    double sum_ = 0, magnitude_ = 0;
    bool whole_ = true;
};

// A run-time index as an offset in [0, size). One that is out of range fails the element.
long long index(long long i, long long size);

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

enum class Type { boolean, i32, i64, f32, f64 };

inline bool is_real(Type type) { return type == Type::f32 || type == Type::f64; }

enum class Role { input, uniform, output, uniform_output };
enum class Draw { normal, spd, between, near };

struct Array {
    const char* name;
    Role role;
    Type type;
    std::initializer_list<size_t> shape;
    Draw draw = Draw::normal;
    std::initializer_list<double> first = {}, second = {};  // the draw's arguments, for each entry

    bool is_output() const { return role == Role::output || role == Role::uniform_output; }
    bool is_uniform() const { return role == Role::uniform || role == Role::uniform_output; }
    size_t rows(long long n) const { return is_uniform() ? 1 : n; }
    size_t size() const {
        size_t scalars = 1;
        for (size_t length : shape) scalars *= length;
        return scalars;
    }
    size_t scalar_bytes() const {
        return type == Type::boolean ? 1 : type == Type::i32 || type == Type::f32 ? 4 : 8;
    }
    size_t bytes(long long n) const { return rows(n) * size() * scalar_bytes(); }
    size_t wide_bytes(long long n) const { return bytes(n) * (type == Type::f32 ? 2 : 1); }
};

// Each function below takes a pointer for each of `arrays`: the arguments, then the outputs.
struct Reference {
    std::initializer_list<Array> arrays;
    void (*element)(void* const* wide);  // computes one element, with f32 widened to double
};

// Fills the arguments. An element's data depends only on its number and the seed.
void draw(const Reference&, long long n, unsigned long long seed, void* const* arrays);

// Fills the outputs in 64 bits, f32 widened. Returns the first element that fails, or -1.
long long reference(const Reference&, long long n, void* const* wide_arrays);

// Judges the outputs in `arrays` by those in `wide_arrays`, and writes a verdict for each.
void compare(const Reference&, long long n, void* const* arrays, void* const* wide_arrays,
             fus_verdict* verdicts);

// ---- The check executable, in fus_driver.cpp

struct Program {
    const char* name;
    const Reference& reference;
    long long distinct, check_n, bench_n;
    int (*launch)(long long n, void* const* arrays, void* workspace, fus_status*, CUstream_st*);
    size_t (*workspace_bytes)(long long n);
    bool (*can_fail)();
    int (*status_message)(const fus_status*, char* text, size_t capacity);
    int (*kernel_count)();
    int (*describe_kernel)(int kernel, fus_kernel_info*);
};

int drive(const Program&, int argc, char** argv);

}  // namespace fus::check

#endif
