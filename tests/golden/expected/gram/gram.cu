/* Written by fus-gen, which overwrites any change. */
// Prefixes: g_ an argument, t_ its tile, s_ this element in shared memory and m_ in global memory,
// r_ a value in a register, v_ a variable, i_ a counter. Numbers after a name are a lane's slots.
#include "fus_device.cuh"

extern "C" __global__ void __maxnreg__(48) fus_gram_kernel_0(
    const float* g_A,
    float* g_unit,
    long long n) {
    using Block = fus::Block<128, 32, 4>;  // threads, elements, lanes per element
    using t_A [[maybe_unused]] = fus::Tile<float, 4, 4, 4, 16, 0>;  // rows, columns, row pitch, element stride, offset
    using t_unit [[maybe_unused]] = fus::Tile<float, 4, 4, 4, 16, 0>;

    const Block block(blockIdx.x, n);
    block.stage_in<t_A, 4>(g_A);
    fus::wait_for_copies();
    block.sync();

    [[maybe_unused]] const int lane = block.lane();
    const int element = block.element();
    [[maybe_unused]] const bool active = element < block.count;
    auto* const s_A = t_A::of(fus::shared_memory(), element);
    auto* const s_unit = t_unit::of(fus::shared_memory(), element);

    // gram.fus:4: G = A @ A.T;
    const int r_G = lane & 1;
    const int r_G_v2 = r_G * 2;
    const int r_G_v3 = ((lane & 2) >> 1) * 2 * 4;
    const auto [r_A, r_A_v2, r_A_v3, r_A_v4] = fus::load<4>(&s_A[r_G_v3]);
    const int r_G_v4 = r_G_v2 * 4;
    const auto [r_A_v5, r_A_v6, r_A_v7, r_A_v8] = fus::load<4>(&s_A[r_G_v4]);
    float v_G_0_0 = r_A * r_A_v5;
    const auto [r_A_v9, r_A_v10, r_A_v11, r_A_v12] = fus::load<4>(&s_A[r_G_v4 + 4]);
    float v_G_0_1 = r_A * r_A_v9;
    const auto [r_A_v13, r_A_v14, r_A_v15, r_A_v16] = fus::load<4>(&s_A[r_G_v3 + 4]);
    block.sync_element();
    float v_G_1_0 = r_A_v13 * r_A_v5;
    float v_G_1_1 = r_A_v13 * r_A_v9;
    v_G_0_0 = v_G_0_0 + r_A_v2 * r_A_v6;
    v_G_0_1 = v_G_0_1 + r_A_v2 * r_A_v10;
    v_G_1_0 = v_G_1_0 + r_A_v14 * r_A_v6;
    v_G_1_1 = v_G_1_1 + r_A_v14 * r_A_v10;
    v_G_0_0 = v_G_0_0 + r_A_v3 * r_A_v7;
    v_G_0_1 = v_G_0_1 + r_A_v3 * r_A_v11;
    v_G_1_0 = v_G_1_0 + r_A_v15 * r_A_v7;
    v_G_1_1 = v_G_1_1 + r_A_v15 * r_A_v11;
    v_G_0_0 = v_G_0_0 + r_A_v4 * r_A_v8;
    v_G_0_1 = v_G_0_1 + r_A_v4 * r_A_v12;
    v_G_1_0 = v_G_1_0 + r_A_v16 * r_A_v8;
    v_G_1_1 = v_G_1_1 + r_A_v16 * r_A_v12;

    // gram.fus:5: unit = G / trace(G);
    const int r_t0 = r_G | (r_G << 1);
    const float r_t0_v2 = block.shuffle(v_G_0_0, r_t0);
    const float r_t0_v3 = block.shuffle(v_G_1_1, r_t0);
    const float r_t0_v4 = r_t0_v2 + r_t0_v3;
    const float r_t0_v5 = block.shuffle(r_t0_v4, lane ^ 1);
    const float r_t0_v6 = r_t0_v4 + r_t0_v5;
    const float r_unit_0_0 = v_G_0_0 / r_t0_v6;
    const float r_unit_0_1 = v_G_0_1 / r_t0_v6;
    const float r_unit_1_0 = v_G_1_0 / r_t0_v6;
    const float r_unit_1_1 = v_G_1_1 / r_t0_v6;
    const int r_unit = r_G_v3 + r_G_v2;
    fus::store<2>(&s_unit[r_unit], {r_unit_0_0, r_unit_0_1});
    fus::store<2>(&s_unit[r_unit + 4], {r_unit_1_0, r_unit_1_1});

    block.sync();
    block.stage_out<t_unit, 4>(g_unit);
}
