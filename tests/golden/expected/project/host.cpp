/* Written by fus-gen, which overwrites any change. */
#include "project.h"

#include "fus_cuda_host.h"

extern "C" void fus_project_kernel_0(const float*, const float*, float*, float*, long long);

namespace {

using namespace fus::host;

constexpr long long MOST_ELEMENTS = 2199023254528;
constexpr bool CAN_FAIL = false;
constexpr int KERNEL_COUNT = 1, PART_COUNT = 0, SITE_COUNT = 0;

// Elements per block and most blocks; name, threads, shared bytes, function.
Kernel KERNELS[KERNEL_COUNT] = {
    {{1024, 2147483647}, "fus_project_kernel_0", 128, 24608, (const void*)fus_project_kernel_0},
};

// Where an index can be out of range.
const char* const SITES[SITE_COUNT + 1] = {
};
const char* const EMPTY_BATCH = nullptr;

size_t workspace_offset([[maybe_unused]] long long n, int part) {
    const long long part_bytes[PART_COUNT + 1] = {
    };
    return offset_bytes(part_bytes, part);
}

bool possible(long long n) {
    return at_most(MOST_ELEMENTS, {n});
}

bool acceptable(
    long long n,
    const float* in_p,
    const float* in_W,
    float* out_uv,
    float* out_depth,
    const fus_status* status) {
    return possible(n)
        && usable(in_p, n * 12, 4)
        && usable(in_W, 24, 4)
        && usable(out_uv, n * 8, 4)
        && usable(out_depth, n * 4, 4)
        && usable(status, CAN_FAIL * sizeof(fus_status), alignof(fus_status));
}

}  // namespace

int fus_project_launch(
    long long n,
    const float* in_p,
    const float* in_W,
    float* out_uv,
    float* out_depth,
    void* workspace,
    fus_status* status,
    struct CUstream_st* stream) {
    if (!acceptable(n, in_p, in_W, out_uv, out_depth, status)) return INVALID_ARGUMENT;
    if (!usable(workspace, fus_project_workspace_bytes(n), 16)) return INVALID_ARGUMENT;
    if (n == 0 && EMPTY_BATCH) return FUS_EMPTY_BATCH;
    if (status) FUS_TRY(clear(status, stream));

    FUS_TRY(launch(KERNELS[0], n, 0, stream,
                   fus_project_kernel_0, in_W, in_p, out_uv, out_depth));
    return 0;
}

size_t fus_project_workspace_bytes(long long n) {
    return possible(n) ? workspace_offset(n, PART_COUNT) : 0;
}

bool fus_project_can_fail() { return CAN_FAIL; }

int fus_project_run(
    long long n,
    const float* in_p,
    const float* in_W,
    float* out_uv,
    float* out_depth,
    fus_status* status) {
    fus_status own_status;
    if (!status) status = &own_status;
    *status = {};
    if (!acceptable(n, in_p, in_W, out_uv, out_depth, status)) return INVALID_ARGUMENT;

    Mirror mirrors[] = {
        {n * 12, in_p, nullptr},
        {24, in_W, nullptr},
        {n * 8, nullptr, out_uv},
        {n * 4, nullptr, out_depth},
        {(long long)fus_project_workspace_bytes(n), nullptr, nullptr},
        {sizeof *status, nullptr, status},
    };
    const auto at = [&](int number) { return mirrors[number].device; };
    FUS_TRY(with_mirrors(mirrors, [&] {
        return fus_project_launch(n, at(0), at(1), at(2), at(3), at(4), at(5), nullptr);
    }));
    return status->fault ? FUS_ELEMENT_FAILED : 0;
}

int fus_project_status_message(const fus_status* status, char* text, size_t capacity) {
    return status_message(status, SITES, SITE_COUNT, text, capacity);
}

const char* fus_project_error_message(int error) {
    return error == FUS_EMPTY_BATCH && EMPTY_BATCH ? EMPTY_BATCH : error_message(error);
}

int fus_project_kernel_count() { return KERNEL_COUNT; }

int fus_project_describe_kernel(int kernel, fus_kernel_info* info) {
    if (kernel < 0 || kernel >= KERNEL_COUNT || !info) return INVALID_ARGUMENT;
    return KERNELS[kernel].describe(info);
}
