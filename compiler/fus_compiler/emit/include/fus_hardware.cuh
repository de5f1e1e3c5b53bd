// What kernels need from the GPU beyond plain CUDA C++, each with its twin in the emulator.
#ifndef FUS_HARDWARE_CUH
#define FUS_HARDWARE_CUH

#include <stddef.h>
#include <stdint.h>

#ifdef FUS_EMU
#include "fus_emu.h"
#endif

namespace fus {

// The block's dynamic shared memory, aligned to 16 bytes.
__device__ __forceinline__ unsigned char* shared_memory() {
#ifdef FUS_EMU
    return emu::shared;
#else
    extern __shared__ __align__(16) unsigned char dynamic_shared[];
    return dynamic_shared;
#endif
}

// Starts a copy that bypasses the registers. Both addresses are multiples of Bytes.
template <int Bytes> __device__ __forceinline__ void copy_async(void* shared, const void* global) {
    static_assert(Bytes == 4 || Bytes == 8 || Bytes == 16, "cp.async has no other size");
#ifdef FUS_EMU
    emu::copy_async(shared, global, Bytes);
#elif __CUDA_ARCH__ >= 800
    const unsigned to = static_cast<unsigned>(__cvta_generic_to_shared(shared));
    const size_t from = __cvta_generic_to_global(global);
    if constexpr (Bytes == 16) {  // Only this size can also bypass L1.
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(Bytes)
                     : "memory");
    }
#else
    memcpy(__builtin_assume_aligned(shared, Bytes), __builtin_assume_aligned(global, Bytes), Bytes);
#endif
}

// Waits for this thread's copies. Other threads see them only after a barrier.
__device__ __forceinline__ void wait_for_copies() {
#ifdef FUS_EMU
    emu::wait_for_copies();
#elif __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Starts to bring the line that holds this address into L2.
__device__ __forceinline__ void prefetch([[maybe_unused]] const void* global) {
#ifndef FUS_EMU
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(global)));
#endif
}

// Evenly spread bits that differ from call to call, at the cost of two instructions.
__device__ __forceinline__ unsigned noise() {
#ifdef FUS_EMU
    static __thread unsigned long long state;
    return (state = state * 6364136223846793005 + 1) >> 32;
#else
    return unsigned(clock64()) * 0x9E3779B1u;
#endif
}

}  // namespace fus

#endif
