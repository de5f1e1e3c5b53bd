/* Written by fus-gen, which overwrites any change. */
// Prefixes: g_ an argument, t_ its tile, s_ this element in shared memory and m_ in global memory,
// r_ a value in a register, v_ a variable, i_ a counter. Numbers after a name are a lane's slots.
#include "fus_device.cuh"

extern "C" __global__ void __maxnreg__(56) fus_project_kernel_0(
    const float* g_W,
    const float* g_p,
    float* g_uv,
    float* g_depth,
    long long n) {
    using Block = fus::Block<128, 1024, 1>;  // threads, elements, lanes per element
    using t_W [[maybe_unused]] = fus::Tile<float, 2, 3, 3, 0, 24576>;  // rows, columns, row pitch, element stride, offset
    using t_p [[maybe_unused]] = fus::Tile<float, 1, 3, 3, 3, 0>;
    using t_uv [[maybe_unused]] = fus::Tile<float, 1, 2, 2, 2, 12288>;
    using t_depth [[maybe_unused]] = fus::Tile<float, 1, 1, 1, 1, 20480>;

    const Block block(blockIdx.x, n);
    block.stage_in<t_W, 2>(g_W);
    block.stage_in<t_p, 4>(g_p);
    fus::wait_for_copies();
    block.sync();

    #pragma unroll 4
    for (int turn = 0; turn < 8; ++turn) {
        const int element = block.element() + turn * 128;
        [[maybe_unused]] const bool active = element < block.count;
        auto* const s_W = t_W::of(fus::shared_memory(), element);
        auto* const s_p = t_p::of(fus::shared_memory(), element);
        auto* const s_uv = t_uv::of(fus::shared_memory(), element);
        auto* const s_depth = t_depth::of(fus::shared_memory(), element);

        // project.fus:5: uv = W @ p / p[2];
        const auto [r_W_0_0, r_W_0_1, r_W_0_2, r_W_1_0] = fus::load<4>(&s_W[0]);
        const float r_p_0 = s_p[0];
        const float r_p_1 = s_p[1];
        const auto [r_W_1_1, r_W_1_2, unused, unused_v2] = fus::load<4>(&s_W[4]);
        const float r_p_2 = s_p[2];
        const float r_uv_0 = (r_W_0_0 * r_p_0 + r_W_0_1 * r_p_1 + r_W_0_2 * r_p_2) / r_p_2;
        const float r_uv_1 = (r_W_1_0 * r_p_0 + r_W_1_1 * r_p_1 + r_W_1_2 * r_p_2) / r_p_2;
        fus::store<2>(&s_uv[0], {r_uv_0, r_uv_1});

        // project.fus:6: depth = abs(p[2]);
        const float r_p_2_v2 = s_p[2];
        const float r_depth = fus::abs(r_p_2_v2);
        s_depth[0] = r_depth;
    }

    block.sync();
    block.stage_out<t_uv, 4>(g_uv);
    block.stage_out<t_depth, 4>(g_depth);
}
