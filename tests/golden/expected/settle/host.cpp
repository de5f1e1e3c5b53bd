/* Written by fus-gen, which overwrites any change. */
#include "settle.h"

#include "fus_cuda_host.h"

extern "C" void fus_settle_kernel_0(const double*, const int*, double*, fus::Status*, long long);

namespace {

using namespace fus::host;

constexpr long long MOST_ELEMENTS = 549755813632;
constexpr bool CAN_FAIL = true;
constexpr int KERNEL_COUNT = 1, PART_COUNT = 0, SITE_COUNT = 1;

// Elements per block and most blocks; name, threads, shared bytes, function.
Kernel KERNELS[KERNEL_COUNT] = {
    {{256, 2147483647}, "fus_settle_kernel_0", 64, 5120, (const void*)fus_settle_kernel_0},
};

// Where an index can be out of range.
const char* const SITES[SITE_COUNT + 1] = {
    "settle.fus:11:13",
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
    const double* in_x,
    const int* in_axis,
    double* out_x,
    const fus_status* status) {
    return possible(n)
        && usable(in_x, n * 16, 8)
        && usable(in_axis, n * 4, 4)
        && usable(out_x, n * 16, 8)
        && usable(status, CAN_FAIL * sizeof(fus_status), alignof(fus_status));
}

}  // namespace

int fus_settle_launch(
    long long n,
    const double* in_x,
    const int* in_axis,
    double* out_x,
    void* workspace,
    fus_status* status,
    struct CUstream_st* stream) {
    if (!acceptable(n, in_x, in_axis, out_x, status)) return INVALID_ARGUMENT;
    if (!usable(workspace, fus_settle_workspace_bytes(n), 16)) return INVALID_ARGUMENT;
    if (n == 0 && EMPTY_BATCH) return FUS_EMPTY_BATCH;
    if (status) FUS_TRY(clear(status, stream));

    FUS_TRY(launch(KERNELS[0], n, 0, stream,
                   fus_settle_kernel_0, in_x, in_axis, out_x, reinterpret_cast<fus::Status*>(status)));
    return 0;
}

size_t fus_settle_workspace_bytes(long long n) {
    return possible(n) ? workspace_offset(n, PART_COUNT) : 0;
}

bool fus_settle_can_fail() { return CAN_FAIL; }

int fus_settle_run(
    long long n,
    const double* in_x,
    const int* in_axis,
    double* out_x,
    fus_status* status) {
    fus_status own_status;
    if (!status) status = &own_status;
    *status = {};
    if (!acceptable(n, in_x, in_axis, out_x, status)) return INVALID_ARGUMENT;

    Mirror mirrors[] = {
        {n * 16, in_x, nullptr},
        {n * 4, in_axis, nullptr},
        {n * 16, nullptr, out_x},
        {(long long)fus_settle_workspace_bytes(n), nullptr, nullptr},
        {sizeof *status, nullptr, status},
    };
    const auto at = [&](int number) { return mirrors[number].device; };
    FUS_TRY(with_mirrors(mirrors, [&] {
        return fus_settle_launch(n, at(0), at(1), at(2), at(3), at(4), nullptr);
    }));
    return status->fault ? FUS_ELEMENT_FAILED : 0;
}

int fus_settle_status_message(const fus_status* status, char* text, size_t capacity) {
    return status_message(status, SITES, SITE_COUNT, text, capacity);
}

const char* fus_settle_error_message(int error) {
    return error == FUS_EMPTY_BATCH && EMPTY_BATCH ? EMPTY_BATCH : error_message(error);
}

int fus_settle_kernel_count() { return KERNEL_COUNT; }

int fus_settle_describe_kernel(int kernel, fus_kernel_info* info) {
    if (kernel < 0 || kernel >= KERNEL_COUNT || !info) return INVALID_ARGUMENT;
    return KERNELS[kernel].describe(info);
}
