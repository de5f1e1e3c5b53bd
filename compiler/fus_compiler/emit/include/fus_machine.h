// What the check executable needs of the machine that runs the kernels: memory, and a clock.
#ifndef FUS_MACHINE_H
#define FUS_MACHINE_H

#ifdef FUS_OPENCL
#include "fus_opencl_machine.h"
#else

#ifdef FUS_CPU
#include <chrono>
#include <cstring>

#include "fus_cpu_host.h"
#else
#include "fus_cuda_host.h"
#endif

namespace fus::machine {
namespace {

constexpr bool CAN_MISALIGN = true;

// What a program is passed for the array at this address.
inline int argument(void** passed, void* address, size_t) { return *passed = address, 0; }

#ifdef FUS_CPU

inline int allocate(void** pointer, size_t bytes) {
    return posix_memalign(pointer, 256, bytes) ? host::OUT_OF_MEMORY : 0;
}

inline int release(void* pointer) { return free(pointer), 0; }
inline int fill(void* to, int byte, size_t bytes) { return memset(to, byte, bytes), 0; }
inline int upload(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes), 0; }
inline int download(void* to, const void* from, size_t bytes) { return upload(to, from, bytes); }

// On all cores, in pieces large enough for memcpy to bypass the cache if it would.
inline int copy(char* to, const char* from, size_t bytes) {
    const size_t threads = minimum<size_t>(host::core_count(), (bytes >> 20) + 1);
    const size_t piece = bytes / threads + 1;
    size_t next = 0;
    host::on_threads(threads, [&] {
        for (size_t at; (at = __atomic_fetch_add(&next, piece, __ATOMIC_RELAXED)) < bytes;) {
            memcpy(to + at, from + at, minimum(piece, bytes - at));
        }
    });
    return 0;
}

template <class Enqueue> int time(float* ms, Enqueue enqueue) {
    const auto start = std::chrono::steady_clock::now();
    enqueue();
    *ms =
        std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count();
    return 0;
}

#else

inline int allocate(void** pointer, size_t bytes) { return cudaMalloc(pointer, bytes); }
inline int release(void* pointer) { return cudaFree(pointer); }
inline int fill(void* to, int byte, size_t bytes) {
    return cudaMemsetAsync(to, byte, bytes, nullptr);
}

inline int upload(void* to, const void* from, size_t bytes) {
    return cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice);
}

inline int download(void* to, const void* from, size_t bytes) {
    return cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost);
}

inline int copy(char* to, const char* from, size_t bytes) {
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, nullptr);
}

template <class Enqueue> int time(float* ms, Enqueue enqueue) {
    cudaEvent_t start, end;
    FUS_TRY(cudaEventCreate(&start));
    FUS_TRY(cudaEventCreate(&end));
    FUS_TRY(cudaEventRecord(start, nullptr));
    enqueue();
    FUS_TRY(cudaEventRecord(end, nullptr));
    FUS_TRY(cudaEventSynchronize(end));
    FUS_TRY(cudaEventElapsedTime(ms, start, end));
    FUS_TRY(cudaEventDestroy(start));
    return cudaEventDestroy(end);
}

#endif

}  // namespace
}  // namespace fus::machine

#endif
#endif
