/* Written by fus-gen, which overwrites any change. */
// The program once more, call by call in plain loops, and the main that checks the kernels by it.
// This file follows from the DAG alone, so a fault in planning or lowering cannot reach it.
#include "fus_check.h"

namespace {
namespace reference {

using namespace fus::check;

void program(const double* v_p, const double* v_W, double* r_result, double* r_result_v2) {
    Frame frame;
    // uv = W @ p / p[2];
    auto* v_0 = frame.take<double>(2);
    for (int i0 = 0; i0 < 2; ++i0) {
        Sum<float> sum;
        for (int k0 = 0; k0 < 3; ++k0) sum.add_product(v_W[3 * i0 + k0], v_p[k0]);
        v_0[i0] = sum.total();
    }
    auto* v_uv = frame.take<double>(2);
    for (int i0 = 0; i0 < 2; ++i0) v_uv[i0] = rounded<float>(v_0[i0] / v_p[2]);
    // depth = abs(p[2]);
    auto* v_depth = frame.take<double>(1);
    v_depth[0] = fus::abs(v_p[2]);
    for (int i0 = 0; i0 < 2; ++i0) r_result[i0] = v_uv[i0];
    r_result_v2[0] = v_depth[0];
}

void element(void* const* wide) {
    program((double*)wide[0], (double*)wide[1], (double*)wide[2], (double*)wide[3]);
}

const Reference REFERENCE = {
    {
        {"p", Role::input, Type::f32, {3}},
        {"W", Role::uniform, Type::f32, {2, 3}},
        {"uv", Role::output, Type::f32, {2}},
        {"depth", Role::output, Type::f32, {}},
    },
    element,
};

}  // namespace reference
}  // namespace

extern "C" {

void fus_project_draw(long long n, unsigned long long seed, void* const* arrays) {
    fus::check::draw(reference::REFERENCE, n, seed, arrays);
}

long long fus_project_reference(long long n, void* const* wide_arrays) {
    return fus::check::reference(reference::REFERENCE, n, wide_arrays);
}

void fus_project_compare(long long n, void* const* arrays, void* const* wide_arrays, fus_verdict* verdicts) {
    fus::check::compare(reference::REFERENCE, n, arrays, wide_arrays, verdicts);
}

}  // extern "C"

#ifndef FUS_REFERENCE_ONLY
#include "project.h"

#ifdef FUS_EMU
constexpr long long BENCH_N = 65537;
#else
constexpr long long BENCH_N = 44739242;
#endif

int main(int argc, char** argv) {
    const auto launch = [](long long n, void* const* arrays, void* workspace, fus_status* status,
                           CUstream_st* stream) {
        return fus_project_launch(
            n,
            static_cast<const float*>(arrays[0]),
            static_cast<const float*>(arrays[1]),
            static_cast<float*>(arrays[2]),
            static_cast<float*>(arrays[3]),
            workspace, status, stream);
    };
    const fus::check::Program program = {
        "project",
        reference::REFERENCE,
        4099,  // distinct elements
        65537,  // elements in a check
        BENCH_N,
        launch,
        fus_project_workspace_bytes,
        fus_project_can_fail,
        fus_project_status_message,
        fus_project_kernel_count,
        fus_project_describe_kernel,
    };
    return fus::check::drive(program, argc, argv);
}
#endif
