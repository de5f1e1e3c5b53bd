// The parts of host.cpp that are the same for every program. Every CUDA call here is checked.
#ifndef FUS_HOST_H
#define FUS_HOST_H

#include <stdint.h>
#include <stdio.h>

#ifdef FUS_EMU
#include "fus_emu.h"
#else
#include <cuda_runtime.h>
#endif
#include "fus_math.h"
#include "fus_types.h"

#define FUS_TRY(call)                               \
    do {                                            \
        if (const int error = (call)) return error; \
    } while (false)

// Internal linkage lets programs from different versions of fus share an executable.
namespace fus::host {
namespace {

static_assert(sizeof(fus_status) == sizeof(Status));

constexpr int SHARED_BYTES_WITHOUT_OPT_IN = 48 << 10;
constexpr size_t PART_ALIGNMENT_BYTES = 256;

// ---- Kernels

struct Kernel {
    const char* name;
    const void* function;
    int threads, elements_per_block, shared_bytes;
    long long most_blocks;
    unsigned long long advised_devices = 0;  // a bit for each

    long long blocks(long long n) const {
        return minimum((n + elements_per_block - 1) / elements_per_block, most_blocks);
    }

    // Attributes belong to a device. Setting one twice is harmless, so threads need no lock.
    int configure() {
        if (shared_bytes == 0) return 0;
        if (shared_bytes > SHARED_BYTES_WITHOUT_OPT_IN) {
            // A launch fails without this, and a device reset forgets it, so it is set each time.
            FUS_TRY(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                         shared_bytes));
        }
        int device;
        FUS_TRY(cudaGetDevice(&device));
        const unsigned long long bit = left_shift<long long>(1, device);
        if (__atomic_load_n(&advised_devices, __ATOMIC_ACQUIRE) & bit) return 0;
        FUS_TRY(cudaFuncSetAttribute(function, cudaFuncAttributePreferredSharedMemoryCarveout,
                                     cudaSharedmemCarveoutMaxShared));
        __atomic_fetch_or(&advised_devices, bit, __ATOMIC_RELEASE);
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

template <class T> struct Exactly {
    using Type = T;
};

// `entry` is the kernel's function, whose type converts the arguments.
template <class... Parameters> int launch(Kernel& kernel, long long n, cudaStream_t stream,
                                          void (*entry)(Parameters...),
                                          typename Exactly<Parameters>::Type... arguments) {
    if (n == 0) return 0;
    FUS_TRY(kernel.configure());
    void* addresses[] = {&arguments...};
    return cudaLaunchKernel(entry, dim3(kernel.blocks(n)), dim3(kernel.threads), addresses,
                            kernel.shared_bytes, stream);
}

// ---- Memory

// Converts to a pointer to any type, as void* does in C.
struct Address {
    void* pointer = nullptr;
    template <class T> operator T*() const { return static_cast<T*>(pointer); }
};

// Where a part starts, when parts of these sizes follow one another.
inline size_t offset_bytes(const long long* part_bytes, int part) {
    size_t units = 0;
    for (int before = 0; before < part; ++before) {
        units += (part_bytes[before] + PART_ALIGNMENT_BYTES - 1) / PART_ALIGNMENT_BYTES;
    }
    return units * PART_ALIGNMENT_BYTES;
}

// A kernel that meets a bad pointer ruins the whole context, so what can be refused is.
inline bool usable(const void* pointer, size_t bytes, size_t alignment_bytes) {
    return bytes == 0 || (pointer != nullptr && uintptr_t(pointer) % alignment_bytes == 0);
}

// The device's copy of something on the host, for the length of one call.
struct Mirror {
    long long bytes;
    const void* from;  // null unless the program reads it
    void* to;          // null unless the program writes it
    Address device = {};
};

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

// ---- Messages

inline int status_message(const fus_status* status, const char* const* sites, int site_count,
                          char* text, size_t capacity) {
    const Status record{status->fault};
    if (record.fault == 0) return snprintf(text, capacity, "no error");
    if (fault_site(record) >= site_count)
        return snprintf(text, capacity, "not this program's status");
    return snprintf(text, capacity, "%s: error: an index is out of range in element %lld",
                    sites[fault_site(record)], fault_element(record));
}

inline const char* error_message(int error) {
    if (error == FUS_ELEMENT_FAILED) return "an element failed at run time";
    return cudaGetErrorString(cudaError_t(error));
}

}  // namespace
}  // namespace fus::host

#endif
