// fus_machine.h for OpenCL, whose memory has no addresses. The checker computes with addresses, so
// here one is a buffer's number and an offset, which `argument` turns into a sub-buffer.
#ifndef FUS_OPENCL_MACHINE_H
#define FUS_OPENCL_MACHINE_H

#include <chrono>

#include "fus_opencl.h"

namespace fus::machine {
namespace {

constexpr bool CAN_MISALIGN = false;
constexpr int OFFSET_BITS = 44;

struct Allocation {
    cl_mem whole;
    std::map<std::pair<size_t, size_t>, cl_mem> parts;
};

thread_local std::map<uintptr_t, Allocation> allocations;
thread_local cl_command_queue queue;

inline uintptr_t number_of(const void* address) { return uintptr_t(address) >> OFFSET_BITS; }

inline host::Place place_of(const void* address) {
    return {allocations[number_of(address)].whole, uintptr_t(address) % (1ULL << OFFSET_BITS)};
}

inline int open() { return host::own_queue(&queue); }
inline int finish() { return host::checked(clFinish(queue), "clFinish"); }

inline int allocate(void** address, size_t bytes) {
    const uintptr_t number = allocations.empty() ? 1 : allocations.rbegin()->first + 1;
    *address = reinterpret_cast<void*>(number << OFFSET_BITS);
    FUS_TRY(open());
    return host::new_buffer(queue, bytes, &allocations[number].whole);
}

inline int release(void* address) {
    const Allocation allocation = allocations.extract(number_of(address)).mapped();
    for (const auto& [region, part] : allocation.parts) FUS_CL(clReleaseMemObject(part));
    FUS_CL(clReleaseMemObject(allocation.whole));
    return 0;
}

inline int argument(void** passed, void* address, size_t bytes) {
    const host::Place place = place_of(address);
    if (bytes == 0) return *passed = nullptr, 0;
    cl_mem& part = allocations[number_of(address)].parts[{place.offset_bytes, bytes}];
    const cl_buffer_region region = {place.offset_bytes, bytes};
    cl_int code = CL_SUCCESS;
    if (!part)
        part = clCreateSubBuffer(place.buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    *passed = part;
    return host::checked(code, "clCreateSubBuffer");
}

inline int fill(void* to, int byte, size_t bytes) {
    return bytes ? host::fill(queue, place_of(to), byte, bytes) : 0;
}

inline int upload(void* to, const void* from, size_t bytes) {
    return host::upload(queue, place_of(to), from, bytes);
}

inline int download(void* to, const void* from, size_t bytes) {
    return host::download(queue, to, place_of(from), bytes);
}

inline int copy(char* to, const char* from, size_t bytes) {
    const host::Place source = place_of(from), target = place_of(to);
    FUS_CL(clEnqueueCopyBuffer(queue, source.buffer, target.buffer, source.offset_bytes,
                               target.offset_bytes, bytes, 0, nullptr, nullptr));
    return 0;
}

// By the host's clock, since a queue that records the device's times is slower.
template <class Enqueue> int time(float* ms, Enqueue enqueue) {
    FUS_TRY(finish());
    const auto start = std::chrono::steady_clock::now();
    enqueue();
    FUS_TRY(finish());
    *ms =
        std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count();
    return 0;
}

}  // namespace
}  // namespace fus::machine

#endif
