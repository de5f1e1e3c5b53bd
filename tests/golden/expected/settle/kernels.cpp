/* Written by fus-gen, which overwrites any change. */
// Prefixes: g_ an argument, s_ a value in the thread's scratch and m_ one where the caller keeps it,
// r_ a value in a register, v_ a variable, i_ a counter. Numbers after a name are a lane's slots.
#include "fus_simd_block.h"

namespace simd = fus::simd;

extern "C" void fus_settle_kernel_0(
    const double* g_x,
    const int* g_axis,
    double* g_x_v2,
    fus::Status* status,
    const fus::Stretch stretch) {
    constexpr int LANES = FUS_VECTOR_BYTES / 8, ELEMENTS = LANES;
    FUS_NAME_VECTORS(LANES);
    FUS_FLOW(g_x, 2, ELEMENTS);
    FUS_FLOW(g_axis, 1, ELEMENTS);
    FUS_FLOW(g_x_v2, 2, ELEMENTS);

    const long long start = stretch.first, end = stretch.end;
    for (long long first = start; first < end; first += ELEMENTS) {
        const simd::Block<ELEMENTS> block{stretch, first};
        flow_g_x.begin(block);
        flow_g_axis.begin(block);
        flow_g_x_v2.begin(block);
        flow_g_x.advance<2>();
        flow_g_axis.advance<1>();
        flow_g_x_v2.advance<2>();
        flow_g_x.stage(block, block.tile<double, 0>());
        flow_g_axis.stage(block, block.tile<int, 16>());
        auto* const s_x = block.tile<double, 0>();
        auto* const s_axis = block.tile<int, 16>();
        auto* const s_x_v2 = block.tile<double, 0>();

        // settle.fus:10: for step in range(100) {
        const Doubles r_x_0 = s_x[0];
        const Doubles r_x_1 = s_x[1];
        Doubles v_x_0 = r_x_0;
        Doubles v_x_1 = r_x_1;
        const int r_x = active ? 100 : 0;
        Mask v_outside = simd::splat<Mask>(false);
        Mask v_looping = simd::splat<Mask>(true);
        for (int i_trip = 0; i_trip < r_x; ++i_trip) {
            if (!simd::any(v_looping)) break;
            // settle.fus:11: if abs(x[axis]) < 0.1 {
            const Ints r_axis = simd::held(s_axis[0]);
            const Ints r_t0 = simd::where(simd::less(r_axis, simd::splat<Ints>(0)), simd::add(r_axis, simd::splat<Ints>(2)), r_axis);
            const Mask r_t0_v2 = simd::bitwise_or(simd::less(r_t0, simd::splat<Ints>(0)), simd::greater_equal(r_t0, simd::splat<Ints>(2)));
            v_outside = simd::where(v_looping, simd::bitwise_or(v_outside, r_t0_v2), v_outside);
            const Mask r_control = simd::less(simd::abs(simd::where(simd::equal(simd::where(r_t0_v2, simd::splat<Ints>(0), r_t0), simd::splat<Ints>(1)), v_x_1, v_x_0)), simd::splat<Doubles>(0.1));
            Doubles v_result1_0 = simd::splat<Doubles>(0.0);
            Doubles v_result1_1 = simd::splat<Doubles>(0.0);
            const Mask r_mask = simd::bitwise_and(v_looping, r_control);
            if (simd::worth_running(r_mask)) {
                v_result1_0 = simd::where(r_mask, v_x_0, v_result1_0);
                v_result1_1 = simd::where(r_mask, v_x_1, v_result1_1);
            }
            const Mask r_mask_v2 = simd::bitwise_and(v_looping, simd::invert(r_control));
            if (simd::worth_running(r_mask_v2)) {
                // settle.fus:7: return v / 2;
                const Doubles r_result1_0 = v_x_0 / 2.0;
                const Doubles r_result1_1 = v_x_1 / 2.0;
                // settle.fus:11: if abs(x[axis]) < 0.1 {
                v_result1_0 = simd::where(r_mask_v2, r_result1_0, v_result1_0);
                v_result1_1 = simd::where(r_mask_v2, r_result1_1, v_result1_1);
            }
            const Mask r_result0 = simd::invert(r_control);
            // settle.fus:10: for step in range(100) {
            v_x_0 = simd::where(v_looping, v_result1_0, v_x_0);
            v_x_1 = simd::where(v_looping, v_result1_1, v_x_1);
            v_looping = simd::bitwise_and(v_looping, simd::invert(simd::invert(r_result0)));
        }
        const Mask r_x_v2 = simd::bitwise_and(v_outside, simd::splat<Mask>(active));
        if (simd::worth_running(r_x_v2)) {
            block.report(status, 0, r_x_v2);
        }
        s_x_v2[0] = v_x_0;
        s_x_v2[1] = v_x_1;
        flow_g_x_v2.stage(block, block.tile<double, 0>());
    }
}
