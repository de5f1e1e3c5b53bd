/* Written by fus-gen, which overwrites any change. */
// The program once more, call by call in plain loops, and the main that checks the kernels by it.
// This file follows from the DAG alone, so a fault in planning or lowering cannot reach it.
#include "fus_check.h"

namespace {
namespace reference {

using namespace fus::check;

void f_element(const double* v_W, const double* v_p, double* r_result, double* r_result_v2) {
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

const Reference REFERENCE = {
    {},
    {
        {"p", Role::argument, Type::f32, {N}, {3}},  // 0
        {"W", Role::argument, Type::f32, {}, {2, 3}},  // 1
        {"uv", Role::output, Type::f32, {N}, {2}},  // 2
        {"depth", Role::output, Type::f32, {N}, {}},  // 3
    },
    {
        {Kind::map, Op::none, {N}, {1, 0}, {2, 3}, untyped<f_element>},
    },
};

}  // namespace reference
}  // namespace

extern "C" {

void fus_project_choose_sizes(long long* sizes) {
    fus::check::choose_sizes(reference::REFERENCE, sizes);
}

void fus_project_draw(const long long* sizes, unsigned long long seed, void* const* arrays) {
    fus::check::draw(reference::REFERENCE, sizes, seed, arrays);
}

void fus_project_reference(const long long* sizes, void* const* wide_arrays, fus_ending* ending) {
    fus::check::reference(reference::REFERENCE, sizes, wide_arrays, ending);
}

void fus_project_compare(const long long* sizes, void* const* arrays, const fus_ending* ending,
        void* const* wide_arrays, const fus_ending* expected, fus_verdict* verdicts) {
    fus::check::compare(reference::REFERENCE, sizes, arrays, ending, wide_arrays, expected, verdicts);
}

}  // extern "C"

#ifndef FUS_REFERENCE_ONLY
#include "project.h"

#ifdef FUS_OPENCL
template <class> using Passed = _cl_mem*;
#else
template <class Pointer> using Passed = Pointer;
#endif

int main(int argc, char** argv) {
    const auto launch = [](const long long* sizes, void* const* arrays, void* workspace,
                           fus_status* status) {
        return fus_project_launch(
            sizes[0],
            Passed<const float*>(arrays[0]),
            Passed<const float*>(arrays[1]),
            Passed<float*>(arrays[2]),
            Passed<float*>(arrays[3]),
            Passed<void*>(workspace), Passed<fus_status*>(status), nullptr);
    };
    const fus::check::Program program = {
        "project",
        reference::REFERENCE,
        4099,  // distinct elements
        65537,  // elements in a check
        "",
        launch,
        [](const long long* sizes) { return fus_project_workspace_bytes(sizes[0]); },
        fus_project_can_fail,
        fus_project_status_message,
        fus_project_error_message,
        fus_project_kernel_count,
        fus_project_describe_kernel,
    };
    return fus::check::drive(program, argc, argv);
}
#endif
