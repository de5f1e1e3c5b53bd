// The CUDA calls that the Python runtime makes itself. Each gives 0 or a cudaError_t.
#include <cuda_runtime.h>
#include <string.h>

#include <algorithm>

namespace {

// A kernel's parameters hold 4 KiB.
struct Piece {
    unsigned char bytes[4000];
};

__global__ void store_piece(unsigned char* to, const __grid_constant__ Piece piece, size_t size) {
    for (size_t at = threadIdx.x; at < size; at += blockDim.x) to[at] = piece.bytes[at];
}

}  // namespace

extern "C" {

const char* fus_gpu_error_message(cudaError_t error) { return cudaGetErrorString(error); }

int fus_gpu_current_device(int* device) { return cudaGetDevice(device); }
int fus_gpu_use_device(int device) { return cudaSetDevice(device); }

int fus_gpu_memory(size_t* free, size_t* total) { return cudaMemGetInfo(free, total); }
int fus_gpu_allocate(void** memory, size_t size) { return cudaMalloc(memory, size); }
int fus_gpu_allocate_pinned(void** memory, size_t size) { return cudaMallocHost(memory, size); }
int fus_gpu_free(void* memory) { return cudaFree(memory); }
int fus_gpu_free_pinned(void* memory) { return cudaFreeHost(memory); }

int fus_gpu_is_pinned(int* is_pinned, const void* memory) {
    cudaPointerAttributes attributes{};
    const cudaError_t error = cudaPointerGetAttributes(&attributes, memory);
    *is_pinned = attributes.type == cudaMemoryTypeHost;
    return error;
}

int fus_gpu_new_stream(cudaStream_t* stream) {
    return cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
}

int fus_gpu_wait(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

int fus_gpu_copy(void* to, const void* from, size_t size, cudaStream_t stream) {
    return cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream);
}

// The bytes travel as kernel parameters, of which a CUDA graph keeps its own copy.
int fus_gpu_store(unsigned char* to, const unsigned char* from, size_t size, cudaStream_t stream) {
    for (size_t done = 0; done < size; done += sizeof(Piece)) {
        Piece piece{};
        unsigned char* place = to + done;
        size_t piece_size = std::min(size - done, sizeof piece);
        memcpy(&piece, from + done, piece_size);
        void* arguments[] = {&place, &piece, &piece_size};
        if (const int error = cudaLaunchKernel(store_piece, 1, 256, arguments, 0, stream)) {
            return error;
        }
    }
    return 0;
}

}  // extern "C"
