// How host.cpp runs kernels through OpenCL 1.2. Every call that acts is checked.
#ifndef FUS_OPENCL_HOST_H
#define FUS_OPENCL_HOST_H

#include "fus_opencl.h"

FUS_EMBED(fus_device_cl, "fus_device.cl");
FUS_EMBED(fus_math_cl, "fus_math.cl");
FUS_EMBED(fus_operations_h, "fus_operations.h");

namespace fus::host {
namespace {

constexpr size_t VECTOR_BYTES = 16;

// A driver would look for included files on the disk, where they may no longer be.
inline std::string with_includes(std::string source) {
    const std::pair<std::string, const char*> files[] = {{"fus_device.cl", fus_device_cl},
                                                         {"fus_math.cl", fus_math_cl},
                                                         {"fus_operations.h", fus_operations_h}};
    for (const auto& [name, text] : files) {
        const std::string directive = "\n#include \"" + name + "\"";
        for (size_t at; (at = source.find(directive)) != std::string::npos;) {
            source.replace(at + 1, directive.size() - 1, text);
        }
    }
    return source;
}

struct Kernel : Grid {
    const char* name;
    int threads, shared_bytes;
    Module& module;

    // A driver that is asked for too much seldom says what.
    int require_room(cl_device_id device) const {
        const auto most_threads = property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
        const auto most_bytes = property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE);
        if (size_t(threads) <= most_threads && cl_ulong(shared_bytes) <= most_bytes) return 0;
        const auto room = [](size_t threads, size_t bytes) {
            return std::to_string(threads) + " threads and " + std::to_string(bytes) +
                   " local bytes";
        };
        return failure(CL_OUT_OF_RESOURCES, "a work-group needs " + room(threads, shared_bytes) +
                                                ", and " + name_of(device) + " allows " +
                                                room(most_threads, most_bytes) +
                                                "; plan for that device with --arch");
    }

    int describe(fus_kernel_info* info) {
        cl_command_queue queue;
        cl_kernel kernel;
        FUS_TRY(own_queue(&queue));
        FUS_TRY(require_room(device_of(queue)));
        FUS_TRY(module.kernel(queue, name, &kernel));
        const auto private_bytes = answer<cl_ulong>(clGetKernelWorkGroupInfo, kernel,
                                                    device_of(queue), CL_KERNEL_PRIVATE_MEM_SIZE);
        *info = {name, threads, elements_per_block, shared_bytes, 0, int(private_bytes), 0};
        return 0;
    }
};

// `span` is 0 unless the kernel takes one.
template <class... Arguments>
int launch(Kernel& kernel, long long n, long long span, cl_command_queue queue,
           Arguments... arguments) {
    const long long groups = kernel.blocks(n, span);
    if (groups == 0) return 0;
    FUS_TRY(kernel.require_room(device_of(queue)));
    const auto enqueue = [&](auto... last) {
        return kernel.module.enqueue(queue, kernel.name, groups, kernel.threads, arguments...,
                                     last...);
    };
    return span ? enqueue(span, n) : enqueue(n);
}

inline Place inside(cl_mem buffer, size_t offset_bytes) { return {buffer, offset_bytes}; }

// Kernels move whole vectors, which only a buffer over the caller's own memory can misalign.
inline bool usable(cl_mem buffer, size_t bytes, size_t) {
    if (bytes == 0) return true;
    return buffer && answer<size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE) >= bytes &&
           answer<uintptr_t>(clGetMemObjectInfo, buffer, CL_MEM_HOST_PTR) % VECTOR_BYTES == 0;
}

// Null stands for the process's own. Each kernel must see what the one before it wrote.
inline int settle(cl_command_queue* queue) {
    if (!*queue) return own_queue(queue);
    const auto properties = answer<cl_bitfield>(clGetCommandQueueInfo, *queue, CL_QUEUE_PROPERTIES);
    if (!(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)) return 0;
    return failure(CL_INVALID_COMMAND_QUEUE, "the queue must run its commands in order");
}

inline int clear(cl_mem status, cl_command_queue queue) {
    return fill(queue, status, 0, sizeof(fus_status));
}

// Moves the first fault of any site to the status; see fus_report.
inline int conclude(Module& module, Place faults, long long sites, cl_mem status,
                    cl_command_queue queue) {
    return module.enqueue(queue, "fus_conclude", 1, 1, faults, status, sites, SITE_BITS);
}

template <size_t Count, class Launch> int copy_and_launch(Mirror (&mirrors)[Count], Launch launch) {
    cl_command_queue queue;
    FUS_TRY(own_queue(&queue));
    for (Mirror& m : mirrors) {
        if (m.bytes == 0) continue;
        cl_mem buffer;
        FUS_TRY(new_buffer(queue, m.bytes, &buffer));
        m.device.pointer = buffer;
        if (m.from) FUS_TRY(upload(queue, buffer, m.from, m.bytes));
    }
    FUS_TRY(launch());
    for (Mirror& m : mirrors) {
        if (m.to && m.bytes) FUS_TRY(download(queue, m.to, cl_mem(m.device), m.bytes));
    }
    return 0;
}

// Calls `launch` while the mirrors exist, and frees them whatever happens.
template <size_t Count, class Launch> int with_mirrors(Mirror (&mirrors)[Count], Launch launch) {
    const int error = copy_and_launch(mirrors, launch);
    for (Mirror& mirror : mirrors) {
        if (mirror.device.pointer) clReleaseMemObject(mirror.device);
    }
    return error;
}

}  // namespace
}  // namespace fus::host

#endif
