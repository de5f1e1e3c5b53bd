/* Written by fus-gen, which overwrites any change. */
// The program once more, call by call in plain loops, and the main that checks the kernels by it.
// This file follows from the DAG alone, so a fault in planning or lowering cannot reach it.
#include "fus_check.h"

namespace {
namespace reference {

using namespace fus::check;

void f_halved(const double* v_v, double* r_result) {
    Frame frame;
    // return v / 2;
    auto* v_0 = frame.take<double>(2);
    for (int i0 = 0; i0 < 2; ++i0) v_0[i0] = rounded<double>(v_v[i0] / 2.0);
    for (int i0 = 0; i0 < 2; ++i0) r_result[i0] = v_0[i0];
}

void f_element_body_then(const double* v_x, double* r_result) {
    Frame frame;
    for (int i0 = 0; i0 < 2; ++i0) r_result[i0] = v_x[i0];
}

void f_element_body_otherwise(const double* v_x, double* r_result) {
    Frame frame;
    // x = halved(x);
    auto* v_x_1 = frame.take<double>(2);
    f_halved(v_x, v_x_1);
    for (int i0 = 0; i0 < 2; ++i0) r_result[i0] = v_x_1[i0];
}

void f_element_body(const int* v_step, const double* v_x, const int* v_axis, bool* r_result, double* r_result_v2) {
    Frame frame;
    // if abs(x[axis]) < 0.1 {
    auto* v_0 = frame.take<double>(1);
    {
        const long long k0 = index(v_axis[0], 2);
        v_0[0] = v_x[k0];
    }
    auto* v_1 = frame.take<double>(1);
    v_1[0] = fus::abs(v_0[0]);
    auto* v_2 = frame.take<bool>(1);
    v_2[0] = v_1[0] < 0.1;
    auto* v_3 = frame.take<double>(2);
    if (v_2[0]) f_element_body_then(v_x, v_3);
    else f_element_body_otherwise(v_x, v_3);
    auto* v_4 = frame.take<bool>(1);
    v_4[0] = !v_2[0];
    r_result[0] = v_4[0];
    for (int i0 = 0; i0 < 2; ++i0) r_result_v2[i0] = v_3[i0];
}

void f_element(const double* v_x, const int* v_axis, double* r_result) {
    Frame frame;
    // for step in range(100) {
    auto* v_x_1 = frame.take<double>(2);
    for (int i0 = 0; i0 < 2; ++i0) v_x_1[i0] = v_x[i0];
    auto* v_trip = frame.take<int>(1);
    auto* v_go_on = frame.take<bool>(1);
    auto* v_next = frame.take<double>(2);
    for (v_trip[0] = 0; v_trip[0] < 100; ++v_trip[0]) {
        f_element_body(v_trip, v_x_1, v_axis, v_go_on, v_next);
        for (int i0 = 0; i0 < 2; ++i0) v_x_1[i0] = v_next[i0];
        if (!v_go_on[0]) break;
    }
    for (int i0 = 0; i0 < 2; ++i0) r_result[i0] = v_x_1[i0];
}

const Reference REFERENCE = {
    {},
    {
        {"x", Role::argument, Type::f64, {N}, {2}},  // 0
        {"axis", Role::argument, Type::i32, {N}, {}, {Draw::between, {{0.0}}, {{2.0}}}},  // 1
        {"x", Role::output, Type::f64, {N}, {2}},  // 2
    },
    {
        {Kind::map, Op::none, {N}, {0, 1}, {2}, untyped<f_element>},
    },
};

}  // namespace reference
}  // namespace

extern "C" {

void fus_settle_choose_sizes(long long* sizes) {
    fus::check::choose_sizes(reference::REFERENCE, sizes);
}

void fus_settle_draw(const long long* sizes, unsigned long long seed, void* const* arrays) {
    fus::check::draw(reference::REFERENCE, sizes, seed, arrays);
}

void fus_settle_reference(const long long* sizes, void* const* wide_arrays, fus_ending* ending) {
    fus::check::reference(reference::REFERENCE, sizes, wide_arrays, ending);
}

void fus_settle_compare(const long long* sizes, void* const* arrays, const fus_ending* ending,
        void* const* wide_arrays, const fus_ending* expected, fus_verdict* verdicts) {
    fus::check::compare(reference::REFERENCE, sizes, arrays, ending, wide_arrays, expected, verdicts);
}

}  // extern "C"

#ifndef FUS_REFERENCE_ONLY
#include "settle.h"

#ifdef FUS_OPENCL
template <class> using Passed = _cl_mem*;
#else
template <class Pointer> using Passed = Pointer;
#endif

int main(int argc, char** argv) {
    const auto launch = [](const long long* sizes, void* const* arrays, void* workspace,
                           fus_status* status) {
        return fus_settle_launch(
            sizes[0],
            Passed<const double*>(arrays[0]),
            Passed<const int*>(arrays[1]),
            Passed<double*>(arrays[2]),
            Passed<void*>(workspace), Passed<fus_status*>(status), nullptr);
    };
    const fus::check::Program program = {
        "settle",
        reference::REFERENCE,
        4099,  // distinct elements
        65537,  // elements in a check
        "",
        launch,
        [](const long long* sizes) { return fus_settle_workspace_bytes(sizes[0]); },
        fus_settle_can_fail,
        fus_settle_status_message,
        fus_settle_error_message,
        fus_settle_kernel_count,
        fus_settle_describe_kernel,
    };
    return fus::check::drive(program, argc, argv);
}
#endif
