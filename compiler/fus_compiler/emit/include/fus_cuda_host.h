// How host.cpp runs kernels through CUDA, or its emulator. Every CUDA call here is checked.
#ifndef FUS_CUDA_HOST_H
#define FUS_CUDA_HOST_H

#ifdef FUS_EMU
#include "fus_emu.h"
#else
#include <cuda_runtime.h>
#endif
#include "fus_host.h"

namespace fus::host {
namespace {

static_assert(INVALID_ARGUMENT == cudaErrorInvalidValue);

constexpr int SHARED_BYTES_WITHOUT_OPT_IN = 48 << 10;

struct Kernel : Grid {
    const char* name;
    int threads, shared_bytes;
    const void* function;

    // The split between L1 and shared memory is left to the driver: asking for the most shared
    // memory never measured faster, and cost up to 18% where reads pass through L1.
    int configure() {
        if (shared_bytes > SHARED_BYTES_WITHOUT_OPT_IN) {
            // A launch fails without this, and a device reset forgets it, so it is set each time.
            FUS_TRY(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                         shared_bytes));
        }
        return 0;
    }

    int describe(fus_kernel_info* info) {
        FUS_TRY(configure());
        cudaFuncAttributes attributes;
        FUS_TRY(cudaFuncGetAttributes(&attributes, function));
        *info = {name,
                 threads,
                 elements_per_block,
                 shared_bytes,
                 attributes.numRegs,
                 int(attributes.localSizeBytes),
                 0};
        return cudaOccupancyMaxActiveBlocksPerMultiprocessor(&info->resident_blocks, function,
                                                             threads, shared_bytes);
    }
};

// `entry` is the kernel's function, whose type converts the arguments. `span` is 0 unless it takes one.
template <class... Parameters, class... Arguments>
int launch(Kernel& kernel, long long n, long long span, cudaStream_t stream,
           void (*entry)(Parameters...), Arguments... arguments) {
    const long long blocks = kernel.blocks(n, span);
    if (blocks == 0) return 0;
    FUS_TRY(kernel.configure());
    const auto queue = [&](Parameters... converted) {
        void* addresses[] = {&converted...};
        return cudaLaunchKernel(entry, dim3(blocks), dim3(kernel.threads), addresses,
                                kernel.shared_bytes, stream);
    };
    if constexpr (sizeof...(Parameters) == sizeof...(Arguments) + 1) return queue(arguments..., n);
    else return queue(arguments..., span, n);
}

inline int clear(fus_status* status, cudaStream_t stream) {
    return cudaMemsetAsync(status, 0, sizeof *status, stream);
}

template <size_t Count, class Launch> int copy_and_launch(Mirror (&mirrors)[Count], Launch launch) {
    for (Mirror& m : mirrors) {
        if (m.bytes == 0) continue;
        FUS_TRY(cudaMalloc(&m.device.pointer, m.bytes));
        if (m.from) FUS_TRY(cudaMemcpy(m.device, m.from, m.bytes, cudaMemcpyHostToDevice));
    }
    FUS_TRY(launch());
    for (Mirror& m : mirrors) {
        if (m.to && m.bytes) FUS_TRY(cudaMemcpy(m.to, m.device, m.bytes, cudaMemcpyDeviceToHost));
    }
    return 0;
}

// Calls `launch` while the mirrors exist, frees them whatever happens, and gives the first error.
template <size_t Count, class Launch> int with_mirrors(Mirror (&mirrors)[Count], Launch launch) {
    int error = copy_and_launch(mirrors, launch);
    for (Mirror& mirror : mirrors) {
        const int free_error = mirror.device.pointer ? cudaFree(mirror.device) : cudaSuccess;
        error = error ? error : free_error;
    }
    return error;
}

inline const char* target_error_message(int error) {
    return cudaGetErrorString(cudaError_t(error));
}

}  // namespace
}  // namespace fus::host

#endif
