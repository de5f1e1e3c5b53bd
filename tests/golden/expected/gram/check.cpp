/* Written by fus-gen, which overwrites any change. */
// The program once more, call by call in plain loops, and the main that checks the kernels by it.
// This file follows from the DAG alone, so a fault in planning or lowering cannot reach it.
#include "fus_check.h"

namespace {
namespace reference {

using namespace fus::check;

void f_element(const double* v_A, double* r_result) {
    Frame frame;
    // G = A @ A.T;
    auto* v_G = frame.take<double>(16);
    for (int i0 = 0; i0 < 4; ++i0) for (int i1 = 0; i1 < 4; ++i1) {
        Sum<float> sum;
        for (int k0 = 0; k0 < 4; ++k0) sum.add_product(v_A[4 * i0 + k0], v_A[4 * i1 + k0]);
        v_G[4 * i0 + i1] = sum.total();
    }
    // unit = G / trace(G);
    auto* v_0 = frame.take<double>(1);
    {
        Sum<float> sum;
        for (int k0 = 0; k0 < 4; ++k0) sum.add(v_G[5 * k0]);
        v_0[0] = sum.total();
    }
    auto* v_unit = frame.take<double>(16);
    for (int i0 = 0; i0 < 4; ++i0) for (int i1 = 0; i1 < 4; ++i1) v_unit[4 * i0 + i1] = rounded<float>(v_G[4 * i0 + i1] / v_0[0]);
    for (int i0 = 0; i0 < 4; ++i0) for (int i1 = 0; i1 < 4; ++i1) r_result[4 * i0 + i1] = v_unit[4 * i0 + i1];
}

const Reference REFERENCE = {
    {},
    {
        {"A", Role::argument, Type::f32, {N}, {4, 4}},  // 0
        {"unit", Role::output, Type::f32, {N}, {4, 4}},  // 1
    },
    {
        {Kind::map, Op::none, {N}, {0}, {1}, untyped<f_element>},
    },
};

}  // namespace reference
}  // namespace

extern "C" {

void fus_gram_choose_sizes(long long* sizes) {
    fus::check::choose_sizes(reference::REFERENCE, sizes);
}

void fus_gram_draw(const long long* sizes, unsigned long long seed, void* const* arrays) {
    fus::check::draw(reference::REFERENCE, sizes, seed, arrays);
}

void fus_gram_reference(const long long* sizes, void* const* wide_arrays, fus_ending* ending) {
    fus::check::reference(reference::REFERENCE, sizes, wide_arrays, ending);
}

void fus_gram_compare(const long long* sizes, void* const* arrays, const fus_ending* ending,
        void* const* wide_arrays, const fus_ending* expected, fus_verdict* verdicts) {
    fus::check::compare(reference::REFERENCE, sizes, arrays, ending, wide_arrays, expected, verdicts);
}

}  // extern "C"

#ifndef FUS_REFERENCE_ONLY
#include "gram.h"

#ifdef FUS_OPENCL
template <class> using Passed = _cl_mem*;
#else
template <class Pointer> using Passed = Pointer;
#endif

int main(int argc, char** argv) {
    const auto launch = [](const long long* sizes, void* const* arrays, void* workspace,
                           fus_status* status) {
        return fus_gram_launch(
            sizes[0],
            Passed<const float*>(arrays[0]),
            Passed<float*>(arrays[1]),
            Passed<void*>(workspace), Passed<fus_status*>(status), nullptr);
    };
    const fus::check::Program program = {
        "gram",
        reference::REFERENCE,
        4099,  // distinct elements
        65537,  // elements in a check
        "",
        launch,
        [](const long long* sizes) { return fus_gram_workspace_bytes(sizes[0]); },
        fus_gram_can_fail,
        fus_gram_status_message,
        fus_gram_error_message,
        fus_gram_kernel_count,
        fus_gram_describe_kernel,
    };
    return fus::check::drive(program, argc, argv);
}
#endif
