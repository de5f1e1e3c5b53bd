/* Written by fus-gen, which overwrites any change. */
// Prefixes: g_ an argument, t_ its tile, s_ this element in shared memory and m_ in global memory,
// r_ a value in a register, v_ a variable, i_ a counter. Numbers after a name are a lane's slots.
#include "fus_device.cuh"

extern "C" __global__ void __maxnreg__(40) fus_settle_kernel_0(
    const double* g_x,
    const int* g_axis,
    double* g_x_v2,
    fus::Status* status,
    long long n) {
    using Block = fus::Block<64, 256, 1>;  // threads, elements, lanes per element
    using t_x [[maybe_unused]] = fus::Tile<double, 1, 2, 2, 2, 0>;  // rows, columns, row pitch, element stride, offset
    using t_axis [[maybe_unused]] = fus::Tile<int, 1, 1, 1, 1, 4096>;
    using t_x_v2 [[maybe_unused]] = fus::Tile<double, 1, 2, 2, 2, 0>;

    const Block block(blockIdx.x, n);
    block.stage_in<t_x, 2>(g_x);
    block.stage_in<t_axis, 4>(g_axis);
    fus::wait_for_copies();
    block.sync();

    #pragma unroll 4
    for (int turn = 0; turn < 4; ++turn) {
        const int element = block.element() + turn * 64;
        [[maybe_unused]] const bool active = element < block.count;
        auto* const s_x = t_x::of(fus::shared_memory(), element);
        auto* const s_axis = t_axis::of(fus::shared_memory(), element);
        auto* const s_x_v2 = t_x_v2::of(fus::shared_memory(), element);

        // settle.fus:10: for step in range(100) {
        const auto [r_x_0, r_x_1] = fus::load<2>(&s_x[0]);
        double v_x_0 = r_x_0;
        double v_x_1 = r_x_1;
        const int r_x = active ? 100 : 0;
        bool v_outside = false;
        #pragma unroll 1
        for (int i_trip = 0; i_trip < r_x; ++i_trip) {
            // settle.fus:11: if abs(x[axis]) < 0.1 {
            const int r_axis = s_axis[0];
            const int r_t0 = (r_axis < 0) ? fus::add(r_axis, 2) : r_axis;
            const bool r_t0_v2 = (r_t0 < 0) || (r_t0 >= 2);
            v_outside = v_outside || r_t0_v2;
            const bool r_control = fus::abs(((r_t0_v2 ? 0 : r_t0) == 1) ? v_x_1 : v_x_0) < 0.1;
            double v_result1_0 = 0.0;
            double v_result1_1 = 0.0;
            if (r_control) {
                v_result1_0 = v_x_0;
                v_result1_1 = v_x_1;
            } else {
                // settle.fus:7: return v / 2;
                const double r_result1_0 = v_x_0 / 2.0;
                const double r_result1_1 = v_x_1 / 2.0;
                // settle.fus:11: if abs(x[axis]) < 0.1 {
                v_result1_0 = r_result1_0;
                v_result1_1 = r_result1_1;
            }
            const bool r_result0 = !r_control;
            // settle.fus:10: for step in range(100) {
            v_x_0 = v_result1_0;
            v_x_1 = v_result1_1;
            if (!r_result0) {
                break;
            }
        }
        if (v_outside && active) {
            fus::report(status, 0, block.first + element);
        }
        fus::store<2>(&s_x_v2[0], {v_x_0, v_x_1});
    }

    block.sync();
    block.stage_out<t_x_v2, 2>(g_x_v2);
}
