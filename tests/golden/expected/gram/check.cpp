/* Written by fus-gen, which overwrites any change. */
// The program once more, call by call in plain loops, and the main that checks the kernels by it.
// This file follows from the DAG alone, so a fault in planning or lowering cannot reach it.
#include "fus_check.h"

namespace {
namespace reference {

using namespace fus::check;

void program(const double* v_A, double* r_result) {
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

void element(void* const* wide) {
    program((double*)wide[0], (double*)wide[1]);
}

const Reference REFERENCE = {
    {
        {"A", Role::input, Type::f32, {4, 4}},
        {"unit", Role::output, Type::f32, {4, 4}},
    },
    element,
};

}  // namespace reference
}  // namespace

extern "C" {

void fus_gram_draw(long long n, unsigned long long seed, void* const* arrays) {
    fus::check::draw(reference::REFERENCE, n, seed, arrays);
}

long long fus_gram_reference(long long n, void* const* wide_arrays) {
    return fus::check::reference(reference::REFERENCE, n, wide_arrays);
}

void fus_gram_compare(long long n, void* const* arrays, void* const* wide_arrays, fus_verdict* verdicts) {
    fus::check::compare(reference::REFERENCE, n, arrays, wide_arrays, verdicts);
}

}  // extern "C"

#ifndef FUS_REFERENCE_ONLY
#include "gram.h"

#ifdef FUS_EMU
constexpr long long BENCH_N = 65537;
#else
constexpr long long BENCH_N = 8388608;
#endif

int main(int argc, char** argv) {
    const auto launch = [](long long n, void* const* arrays, void* workspace, fus_status* status,
                           CUstream_st* stream) {
        return fus_gram_launch(
            n,
            static_cast<const float*>(arrays[0]),
            static_cast<float*>(arrays[1]),
            workspace, status, stream);
    };
    const fus::check::Program program = {
        "gram",
        reference::REFERENCE,
        4099,  // distinct elements
        65537,  // elements in a check
        BENCH_N,
        launch,
        fus_gram_workspace_bytes,
        fus_gram_can_fail,
        fus_gram_status_message,
        fus_gram_kernel_count,
        fus_gram_describe_kernel,
    };
    return fus::check::drive(program, argc, argv);
}
#endif
