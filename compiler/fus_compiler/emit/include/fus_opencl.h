// OpenCL itself: its errors, the choice of a device, buffers, and kernels built from text.
#ifndef FUS_OPENCL_H
#define FUS_OPENCL_H

#define CL_TARGET_OPENCL_VERSION 120
#if !__has_include(<CL/cl.h>)
#error "the target opencl needs OpenCL's headers; on Debian, run: apt install ocl-icd-opencl-dev"
#endif
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "fus_host.h"

#define FUS_CL(call) FUS_TRY(::fus::host::checked(call, #call))

// Puts a file of this folder, and a closing zero, into the object file.
#define FUS_EMBED(symbol, file)                                                             \
    asm(".pushsection .rodata\n" #symbol ": .incbin \"" file "\"\n.byte 0\n.popsection\n"); \
    extern "C" __attribute__((visibility("hidden"))) const char symbol[]

// The one thing that all programs of a process share, since a context can take hundreds of MB.
struct fus_opencl_queues {
    std::mutex mutex;
    std::map<cl_device_id, cl_command_queue> by_device;
    static fus_opencl_queues& of_process() {
        static auto* const queues = new fus_opencl_queues;
        return *queues;
    }
};

namespace fus::host {
namespace {

// ---- Errors

// OpenCL's codes are negative, as those of fus are, so they are returned as this less the code.
constexpr int OPENCL_ERRORS = 1000;

thread_local int last_error = 0;
thread_local std::string last_reason;

inline int failure(cl_int code, const std::string& reason) {
    last_reason = reason;
    return last_error = OPENCL_ERRORS - code;
}

inline int checked(cl_int code, const char* call) {
    if (code == CL_SUCCESS) return 0;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY) {
        return OUT_OF_MEMORY;
    }
    const std::string function(call, strcspn(call, "("));
    return failure(code, function + " gave OpenCL's error " + std::to_string(code));
}

inline const char* target_error_message(int error) {
    if (error == 0) return "no error";
    if (error == INVALID_ARGUMENT) return "invalid argument";
    if (error == OUT_OF_MEMORY) return "out of memory";
    return error == last_error ? last_reason.c_str() : "an earlier error of OpenCL's";
}

// ---- Asking

// Each gives zero, or nothing, if OpenCL does not know.
template <class T, class Query, class... Subject> T answer(Query query, Subject... subject) {
    T value = {};
    query(subject..., sizeof value, &value, nullptr);
    return value;
}

template <class Query, class... Subject> std::string text(Query query, Subject... subject) {
    size_t bytes = 0;
    query(subject..., 0, nullptr, &bytes);
    std::string value(bytes, 0);
    query(subject..., bytes, value.data(), nullptr);
    return value.c_str();
}

template <class T, class List, class... Subject> std::vector<T> all(List list, Subject... subject) {
    cl_uint count = 0;
    list(subject..., 0, nullptr, &count);
    std::vector<T> found(count);
    if (count) list(subject..., count, found.data(), nullptr);
    return found;
}

template <class T> T property(cl_device_id device, cl_device_info which) {
    return answer<T>(clGetDeviceInfo, device, which);
}

inline std::string name_of(cl_device_id device) {
    const auto platform = property<cl_platform_id>(device, CL_DEVICE_PLATFORM);
    return text(clGetDeviceInfo, device, CL_DEVICE_NAME) + " (" +
           text(clGetPlatformInfo, platform, CL_PLATFORM_NAME) + ")";
}

inline cl_device_id device_of(cl_command_queue queue) {
    return answer<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
}

inline cl_context context_of(cl_command_queue queue) {
    return answer<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
}

// ---- The chosen device

// FUS_OPENCL_DEVICE is a number or part of a name. Without it, the first GPU or the first device.
inline int choose_device(cl_device_id* chosen) {
    std::vector<cl_device_id> devices;
    for (const auto platform : all<cl_platform_id>(clGetPlatformIDs)) {
        const auto its = all<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL);
        devices.insert(devices.end(), its.begin(), its.end());
    }
    if (devices.empty()) {
        return failure(CL_DEVICE_NOT_FOUND,
                       "there is no OpenCL device; install your GPU's driver, or PoCL for the CPU");
    }
    const std::string wish = getenv("FUS_OPENCL_DEVICE") ? getenv("FUS_OPENCL_DEVICE") : "";
    const bool is_number = wish.size() < 3 && strspn(wish.c_str(), "0123456789") == wish.size();
    std::string listed;
    for (size_t number = 0; number < devices.size(); ++number) {
        const std::string name = name_of(*chosen = devices[number]);
        const bool is_gpu = property<cl_device_type>(*chosen, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
        if (wish.empty() && is_gpu) return 0;
        if (is_number ? wish == std::to_string(number) : !!strcasestr(name.c_str(), wish.c_str())) {
            return 0;
        }
        listed += "\n  " + std::to_string(number) + ": " + name;
    }
    *chosen = devices[0];
    const std::string reason = "FUS_OPENCL_DEVICE=" + wish + " is none of these devices:" + listed;
    return wish.empty() ? 0 : failure(CL_DEVICE_NOT_FOUND, reason);
}

// For calls that bring no queue. It lasts as long as the process.
inline int own_queue(cl_command_queue* queue) {
    auto& queues = fus_opencl_queues::of_process();
    const std::lock_guard lock(queues.mutex);
    cl_device_id device;
    FUS_TRY(choose_device(&device));
    if (!queues.by_device[device]) {
        cl_int code;
        const cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &code);
        FUS_TRY(checked(code, "clCreateContext"));
        queues.by_device[device] = clCreateCommandQueue(context, device, 0, &code);
        FUS_TRY(checked(code, "clCreateCommandQueue"));
    }
    *queue = queues.by_device[device];
    return 0;
}

// ---- Memory

// A place in a buffer. A kernel takes it as two parameters.
struct Place {
    cl_mem buffer;
    cl_ulong offset_bytes;
    Place(cl_mem buffer, cl_ulong offset_bytes = 0) : buffer(buffer), offset_bytes(offset_bytes) {}
    Place operator+(size_t bytes) const { return {buffer, offset_bytes + bytes}; }
};

inline int new_buffer(cl_command_queue queue, size_t bytes, cl_mem* buffer) {
    cl_int code;
    *buffer = clCreateBuffer(context_of(queue), CL_MEM_READ_WRITE, bytes, nullptr, &code);
    if (code != CL_INVALID_BUFFER_SIZE) return checked(code, "clCreateBuffer");
    const auto most = property<cl_ulong>(device_of(queue), CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    return failure(code, "an array has " + std::to_string(bytes) + " bytes, and " +
                             name_of(device_of(queue)) + " allows " + std::to_string(most));
}

// In pieces, since with NVIDIA's driver runs that filled 2 to 4 GiB at once never ended.
inline int fill(cl_command_queue queue, Place to, unsigned char byte, size_t bytes) {
    constexpr size_t PIECE_BYTES = 1 << 30;
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        const size_t piece = bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES;
        FUS_CL(clEnqueueFillBuffer(queue, to.buffer, &byte, 1, to.offset_bytes + done, piece, 0,
                                   nullptr, nullptr));
    }
    return 0;
}

// These two wait until they are done.
inline int upload(cl_command_queue queue, Place to, const void* from, size_t bytes) {
    FUS_CL(clEnqueueWriteBuffer(queue, to.buffer, CL_TRUE, to.offset_bytes, bytes, from, 0, nullptr,
                                nullptr));
    return 0;
}

inline int download(cl_command_queue queue, void* to, Place from, size_t bytes) {
    FUS_CL(clEnqueueReadBuffer(queue, from.buffer, CL_TRUE, from.offset_bytes, bytes, to, 0,
                               nullptr, nullptr));
    return 0;
}

// ---- Kernels

// A text of kernels. It is built when first used on a context and device, and kept from then on.
struct Module {
    std::string (*source)();
    bool needs_f64;

    int kernel(cl_command_queue queue, const char* name, cl_kernel* found) {
        const std::lock_guard lock(mutex);
        Built& built = builds[{context_of(queue), device_of(queue)}];
        if (!built.program) FUS_TRY(build(context_of(queue), device_of(queue), &built.program));
        cl_int code = CL_SUCCESS;
        if (!built.kernels[name]) built.kernels[name] = clCreateKernel(built.program, name, &code);
        *found = built.kernels[name];
        return checked(code, "clCreateKernel");
    }

    template <class... Arguments>
    int enqueue(cl_command_queue queue, const char* name, size_t groups, size_t threads,
                Arguments... arguments) {
        cl_kernel found;
        FUS_TRY(kernel(queue, name, &found));
        const std::lock_guard lock(mutex);  // Arguments stay in the kernel until it is queued.
        cl_uint number = 0;
        cl_int code = CL_SUCCESS;
        ((code = code ? code : set(found, number, arguments)), ...);
        FUS_TRY(checked(code, "clSetKernelArg"));
        const size_t all = groups * threads;
        FUS_CL(
            clEnqueueNDRangeKernel(queue, found, 1, nullptr, &all, &threads, 0, nullptr, nullptr));
        return 0;
    }

    struct Built {
        cl_program program;
        std::map<std::string, cl_kernel> kernels;
    };
    std::mutex mutex = {};
    std::map<std::pair<cl_context, cl_device_id>, Built> builds = {};

  private:
    static cl_int set(cl_kernel kernel, cl_uint& number, long long value) {
        return clSetKernelArg(kernel, number++, sizeof(cl_long), &value);
    }

    static cl_int set(cl_kernel kernel, cl_uint& number, Place place) {
        const cl_int code = clSetKernelArg(kernel, number++, sizeof(cl_mem), &place.buffer);
        return code ? code : set(kernel, number, (long long)place.offset_bytes);
    }

    int build(cl_context context, cl_device_id device, cl_program* built) const {
        if (needs_f64 && !property<cl_device_fp_config>(device, CL_DEVICE_DOUBLE_FP_CONFIG)) {
            return failure(CL_INVALID_DEVICE, "the kernels use f64, which " + name_of(device) +
                                                  " lacks; use f32, and plan with --arch embedded");
        }
        // Denormal numbers are kept without asking, if the device has them.
        std::string options = "-cl-std=CL1.2 -w";
        const auto f32 = property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
        if (f32 & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) {
            options += " -cl-fp32-correctly-rounded-divide-sqrt";
        }
        const std::string whole = source();
        const char* start = whole.c_str();
        cl_int code;
        const cl_program program = clCreateProgramWithSource(context, 1, &start, nullptr, &code);
        FUS_TRY(checked(code, "clCreateProgramWithSource"));
        code = clBuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr);
        if (code == CL_SUCCESS) return *built = program, 0;
        const std::string log = text(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
        clReleaseProgram(program);
        return failure(code, name_of(device) + " cannot build the kernels:\n" + log);
    }
};

}  // namespace
}  // namespace fus::host

#endif
