// How host.cpp runs kernels on a CPU.
//
// Each launch starts its own threads and joins them. Nothing outlives a call, so any number of
// callers may run at once, and so may a forked child.
#ifndef FUS_CPU_HOST_H
#define FUS_CPU_HOST_H

#include <sched.h>
#include <stdlib.h>

#include <thread>

#include "fus_host.h"
#include "fus_stretch.h"

namespace fus::host {
namespace {

// Starting and joining a thread takes a fraction of this.
constexpr double LEAST_NANOSECONDS_PER_THREAD = 100'000;
// Short, so that threads finish together; long, so that they seldom restart their prefetching.
constexpr double MOST_STRETCH_NANOSECONDS = 400'000, LEAST_STRETCHES_PER_THREAD = 16;
// A usual last-level cache.
constexpr double CACHE_BYTES = 32 << 20;
constexpr int MOST_THREADS = 1024, MOST_LANES = MOST_VECTOR_BYTES / 4;

inline int core_count() {
    const char* const stated = getenv("FUS_NUM_THREADS");
    if (stated && atoi(stated) > 0) return minimum(atoi(stated), MOST_THREADS);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
    return minimum<int>(maximum(std::thread::hardware_concurrency(), 1u), MOST_THREADS);
}

// How many threads repay their start, on work that falls into so many pieces.
inline int threads_worth(double nanoseconds, long long pieces) {
    const double worthwhile = minimum<double>(nanoseconds / LEAST_NANOSECONDS_PER_THREAD, pieces);
    return worthwhile < 2 ? 1 : minimum<double>(worthwhile, core_count());
}

struct Allocation {
    void* pointer = nullptr;

    Allocation() = default;
    Allocation(const Allocation&) = delete;
    ~Allocation() { free(pointer); }

    int take(size_t bytes) {
        return bytes && posix_memalign(&pointer, 2 * MOST_VECTOR_BYTES, bytes) ? OUT_OF_MEMORY : 0;
    }
};

// Calls `work` on this thread and up to `threads - 1` more, which start one another as a tree.
template <class Work> void on_threads(int threads, const Work& work) {
    if (threads <= 1) return work();
    std::thread other;
    try {
        other = std::thread([&] { on_threads(threads / 2, work); });
    } catch (...) {  // The process has all the threads that it may have.
        return work();
    }
    on_threads(threads - threads / 2, work);
    other.join();
}

struct Kernel {
    const char* name;
    int elements_per_block;  // at most
    size_t scratch_bytes;
    double traffic_bytes;  // for an element
    double nanoseconds;    // roughly, for an element on one core

    // Calls `run` on stretches that cover the batch, each of whole blocks and whole spans. Spans
    // cover even an empty batch, by one stretch. A thread that finds no memory stands aside.
    template <class Run> int cover(long long n, long long span, const Run& run) const {
        const long long unit = maximum<long long>(span, elements_per_block);
        const long long reach = span ? maximum(n, 1LL) : n;
        const int threads = threads_worth(n * nanoseconds, (n + unit - 1) / unit);
        const double stretches = threads > 1 ? threads * LEAST_STRETCHES_PER_THREAD : 1;
        const double elements = minimum(MOST_STRETCH_NANOSECONDS / nanoseconds, n / stretches);
        const long long length = ((long long)(elements / unit) + 1) * unit;
        long long next = 0;
        Lock locks[LOCK_COUNT];
        on_threads(threads, [&] {
            Allocation scratch;
            if (scratch.take(scratch_bytes) != 0) return;
            for (long long first;
                 (first = __atomic_fetch_add(&next, length, __ATOMIC_RELAXED)) < reach;) {
                run(Stretch{first, minimum(first + length, n), (unsigned char*)scratch.pointer,
                            n * traffic_bytes > CACHE_BYTES, threads > 1 ? locks : nullptr});
            }
        });
        return next < reach ? OUT_OF_MEMORY : 0;
    }

    int describe(fus_kernel_info* info) const {
        *info = {name, core_count(), elements_per_block, 0, 0, cast<int>(double(scratch_bytes)), 0};
        return 0;
    }
};

// `span` is a power of two, which the kernel takes after its arguments; or 0 if it has no spans.
template <class... Parameters, class... Arguments>
int launch(const Kernel& kernel, long long n, long long span, CUstream_st*,
           void (*entry)(Parameters...), Arguments... arguments) {
    return kernel.cover(n, span, [&](Stretch stretch) {
        if constexpr (sizeof...(Parameters) == sizeof...(Arguments) + 1) entry(arguments..., stretch);
        else entry(arguments..., span, stretch);
    });
}

inline int clear(fus_status* status, CUstream_st*) {
    *status = {};
    return 0;
}

// The caller's arrays serve as they are, so only the workspace needs memory.
template <size_t Count, class Launch> int with_mirrors(Mirror (&mirrors)[Count], Launch launch) {
    Allocation own[Count];
    for (size_t number = 0; number < Count; ++number) {
        Mirror& mirror = mirrors[number];
        void* const given = mirror.to ? mirror.to : const_cast<void*>(mirror.from);
        if (!given) FUS_TRY(own[number].take(mirror.bytes));
        mirror.device = {given ? given : own[number].pointer};
    }
    return launch();
}

inline const char* target_error_message(int error) {
    return error == 0                  ? "no error"
           : error == INVALID_ARGUMENT ? "invalid argument"
           : error == OUT_OF_MEMORY    ? "out of memory"
                                       : "unrecognized error code";
}

}  // namespace
}  // namespace fus::host

#endif
