// As much of CUDA as generated code uses, for a plain C++ compiler. Link with fus_emu.cpp.
//
// Launches are synchronous, grids and blocks have one dimension, and device memory is host memory.
// A kernel that breaks a rule of CUDA fails its launch, and cudaGetErrorString says which rule.
// Every program includes this file, so it includes next to nothing.
#ifndef FUS_EMU_H
#define FUS_EMU_H

#include <stddef.h>
#include <stdint.h>

#include <utility>

// ---- The language

#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __maxnreg__(count)
#define __align__(bytes) __attribute__((aligned(bytes)))

#define FUS_VECTORS(name, T)                           \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
    struct alignas(16) name##4 { T x, y, z, w; };
FUS_VECTORS(int, int)
FUS_VECTORS(uint, unsigned)
FUS_VECTORS(longlong, long long)
FUS_VECTORS(float, float)
FUS_VECTORS(double, double)
#undef FUS_VECTORS

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

extern __thread dim3 threadIdx, blockIdx, blockDim, gridDim;

// Makes this thread's later launches run their blocks and threads last to first, or not. A kernel
// that lacks a barrier reads too early, or overwrites too soon, in one of the two orders.
extern "C" void fus_emu_reverse_order(int reversed);

namespace fus::emu {

extern __thread unsigned char* shared;

void sync_block();
void sync_warp(unsigned mask);
uint64_t shuffle_bits(unsigned mask, uint64_t bits, unsigned source_lane);
unsigned lanes_offering(unsigned mask, uint64_t offered, uint64_t sought);
void copy_async(void* to_shared, const void* from_global, size_t bytes);
void wait_for_copies();

template <class T> T shuffle(unsigned mask, T value, unsigned source_lane) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = shuffle_bits(mask, bits, source_lane);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

}  // namespace fus::emu

inline void __syncthreads() { fus::emu::sync_block(); }
inline void __syncwarp(unsigned mask = ~0u) { fus::emu::sync_warp(mask); }

// The unary plus promotes a bool to int, as CUDA's overloads do.
template <class T> auto __shfl_sync(unsigned mask, T value, int source, int width = 32) {
    const unsigned group_start = threadIdx.x % 32 & ~(width - 1);
    return fus::emu::shuffle(mask, +value, group_start | (source & (width - 1)));
}

template <class T> auto __shfl_xor_sync(unsigned mask, T value, int lane_bits, int width = 32) {
    const unsigned lane = threadIdx.x % 32, source = lane ^ lane_bits;
    return fus::emu::shuffle(mask, +value, source > (lane | (width - 1)) ? lane : source);
}

template <class T> auto __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = 32) {
    const unsigned lane = threadIdx.x % 32;
    return fus::emu::shuffle(mask, +value, lane % width < distance ? lane : lane - distance);
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
    return fus::emu::lanes_offering(mask, vote, true);
}

inline bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) != 0; }

inline unsigned __match_any_sync(unsigned mask, long long value) {
    return fus::emu::lanes_offering(mask, value, value);
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }

// Fibers take turns, so every update is atomic.
template <class T> T atomicExch(T* target, T value) { return std::exchange(*target, value); }

template <class T> T atomicAdd(T* target, T value) {
    return std::exchange(*target, *target + value);
}

template <class T> T atomicMin(T* target, T value) {
    return std::exchange(*target, value < *target ? value : *target);
}

template <class T> T atomicMax(T* target, T value) {
    return std::exchange(*target, value > *target ? value : *target);
}

// ---- The runtime. Its names have C++ linkage, so a process may hold the real one too.

enum cudaError_t : int {
    cudaSuccess = 0,
    cudaErrorInvalidValue = 1,
    cudaErrorMemoryAllocation = 2,
    cudaErrorLaunchFailure = 719,
};
enum cudaMemcpyKind {
    cudaMemcpyHostToDevice = 1,
    cudaMemcpyDeviceToHost,
    cudaMemcpyDeviceToDevice
};
enum cudaFuncAttribute {
    cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
};
struct cudaFuncAttributes {
    size_t localSizeBytes;
    int numRegs;
};
using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;

const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaMalloc(void** pointer, size_t bytes);
cudaError_t cudaFree(void* pointer);
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t);
cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t);
cudaError_t cudaStreamSynchronize(cudaStream_t);
cudaError_t cudaEventCreate(cudaEvent_t* event);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end);
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value);
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel);
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                          int threads, size_t shared_bytes);

namespace fus::emu {

// A kernel and its arguments, with their types forgotten.
struct Call {
    void* kernel;
    void** arguments;
    void (*invoke)(void* kernel, void** arguments);
};

cudaError_t launch(Call call, unsigned blocks, unsigned threads, size_t shared_bytes);

template <class... Parameters, size_t... I>
void unpack(void (*kernel)(Parameters...), void** arguments, std::index_sequence<I...>) {
    kernel(*static_cast<Parameters*>(arguments[I])...);
}

template <class... Parameters> void invoke(void* kernel, void** arguments) {
    unpack(reinterpret_cast<void (*)(Parameters...)>(kernel), arguments,
           std::index_sequence_for<Parameters...>{});
}

}  // namespace fus::emu

template <class... Parameters> cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...),
                                                            dim3 grid, dim3 block, void** arguments,
                                                            size_t shared_bytes, cudaStream_t) {
    const fus::emu::Call call{reinterpret_cast<void*>(kernel), arguments,
                              fus::emu::invoke<Parameters...>};
    return fus::emu::launch(call, grid.x, block.x, shared_bytes);
}

#endif
