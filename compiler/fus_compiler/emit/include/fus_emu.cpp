// The emulator behind fus_emu.h: one fiber for each CUDA thread, one block at a time.
//
// The first thread that can run does, until it ends or waits for others. So threads drift as far
// apart as the kernel's barriers let them, and a missing barrier gives wrong data on every run.
#include "fus_emu.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

__thread dim3 threadIdx, blockIdx, blockDim, gridDim;
__thread unsigned char* fus::emu::shared;

namespace fus::emu {
namespace {

constexpr unsigned WARP = 32, MOST_THREADS = 1024;
constexpr size_t STACK_BYTES = 2 << 20, STACK_GUARD_BYTES = 64 << 10;
constexpr size_t SHARED_BYTES_WITHOUT_OPT_IN = 48 << 10;
constexpr unsigned char POISON = 0xFF;  // NaN as a float of either width
constexpr unsigned char GUARD = 0xA5;

#ifdef __SANITIZE_ADDRESS__
constexpr size_t SHARED_GUARD_BYTES = 0;  // The sanitizer has its own, which catch reads too.
#else
constexpr size_t SHARED_GUARD_BYTES = 4096;
#endif

// ---- Switching stacks

// ucontext only starts a fiber, since it makes a system call at each use. Later switches use the
// compiler's own setjmp, which saves three words.
struct Context {
    void* resume_point[5];
    ucontext_t* start = nullptr;
    const void* stack = nullptr;
    size_t stack_bytes = 0;
};

__attribute__((noinline, no_sanitize_address)) void jump_to(Context& to) {
    if (ucontext_t* start = to.start) {
        to.start = nullptr;
        setcontext(start);
    }
    __builtin_longjmp(to.resume_point, 1);
}

void announce_arrival([[maybe_unused]] void* own_frames, [[maybe_unused]] Context& from) {
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(own_frames, &from.stack, &from.stack_bytes);
#endif
}

__attribute__((noinline, no_sanitize_address)) void switch_stack(Context& from, Context& to) {
    void* own_frames = nullptr;
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(&own_frames, to.stack, to.stack_bytes);
#endif
    if (__builtin_setjmp(from.resume_point) == 0) jump_to(to);
    announce_arrival(own_frames, to);
}

// ---- A launch in progress

enum class State { ready, at_block_barrier, at_warp_barrier, at_shuffle, at_vote, done };

struct Copy {
    void* to;
    const void* from;
    size_t bytes;
};

struct Thread {
    Context context;
    ucontext_t start;
    State state;
    unsigned mask, source_lane;
    uint64_t offered, sought, received;
    std::vector<Copy> copies;
};

struct Grid {
    Call call;
    size_t shared_bytes;
    std::vector<Thread> threads;
    Context scheduler{};
    unsigned running = 0, at_block_barrier = 0;
    unsigned next_turn = 0;  // No thread with an earlier turn is ready.
    bool failed = false;
};

thread_local Grid* grid;
thread_local bool reversed;
thread_local char failure[200];

std::mutex opt_in_mutex;
std::map<const void*, size_t> opted_in_bytes;

// Whose turn comes at this place in the order; and, being its own inverse, the reverse.
unsigned in_order(unsigned place, unsigned count) { return reversed ? count - 1 - place : place; }

Thread& current() { return grid->threads[threadIdx.x]; }
void yield() { switch_stack(current().context, grid->scheduler); }

void record_failure(const char* what) {
    snprintf(failure, sizeof failure, "block %u, thread %u: %s", blockIdx.x, threadIdx.x, what);
    grid->failed = true;
}

// A thread that breaks a rule never runs again.
void require(bool rule_holds, const char* otherwise) {
    if (rule_holds) return;
    record_failure(otherwise);
    yield();
}

void wake(unsigned thread) {
    grid->threads[thread].state = State::ready;
    grid->next_turn = std::min(grid->next_turn, in_order(thread, blockDim.x));
}

// As on the GPU, no barrier waits for a thread that has ended.
void release_block() {
    if (grid->at_block_barrier == 0 || grid->at_block_barrier < grid->running) return;
    grid->at_block_barrier = 0;
    for (unsigned thread = 0; thread < blockDim.x; ++thread) {
        if (grid->threads[thread].state == State::at_block_barrier) wake(thread);
    }
}

// What a lane gets from its shuffle or vote, once all that are `present` have made their offers.
uint64_t answer(const Thread& asking, const Thread* lanes, unsigned present) {
    if (asking.state != State::at_vote) {
        return present >> asking.source_lane & 1 ? lanes[asking.source_lane].offered : ~uint64_t(0);
    }
    unsigned found = 0;
    for (unsigned lane = 0; lane < WARP; ++lane) {
        if (present >> lane & 1) found |= unsigned(lanes[lane].offered == asking.sought) << lane;
    }
    return found;
}

// Releases the lanes that `member` waits for, if they all wait in the same way.
void release_group(unsigned member) {
    const State state = grid->threads[member].state;
    if (state == State::ready || state == State::at_block_barrier || state == State::done) return;
    const unsigned mask = grid->threads[member].mask, first = member / WARP * WARP;
    const unsigned lane_count = std::min(WARP, blockDim.x - first);
    Thread* const lanes = &grid->threads[first];

    unsigned present = 0;
    for (unsigned place = lane_count; place-- > 0;) {  // The likeliest to be late come first.
        const unsigned lane = in_order(place, lane_count);
        if (!(mask >> lane & 1) || lanes[lane].state == State::done) continue;
        if (lanes[lane].state != state || lanes[lane].mask != mask) return;
        present |= 1u << lane;
    }
    for (unsigned lane = 0; lane < lane_count; ++lane) {
        if (!(present >> lane & 1)) continue;
        lanes[lane].received = answer(lanes[lane], lanes, present);
        wake(first + lane);
    }
}

void wait_in_group(State state, unsigned mask) {
    require(mask >> threadIdx.x % WARP & 1, "this lane is missing from its own mask");
    current().state = state;
    current().mask = mask;
    release_group(threadIdx.x);
    yield();
}

// A fiber plays the same thread in every block of the grid.
void fiber_main() {
    announce_arrival(nullptr, grid->scheduler);
    for (;;) {
        grid->call.invoke(grid->call.kernel, grid->call.arguments);
        current().state = State::done;
        --grid->running;
        release_block();
        const unsigned first = threadIdx.x / WARP * WARP;
        for (unsigned lane = first; lane < std::min(first + WARP, blockDim.x); ++lane) {
            release_group(lane);
        }
        yield();
    }
}

void start_fiber(Thread& thread, char* stack) {
    mprotect(stack, STACK_GUARD_BYTES, PROT_NONE);
    getcontext(&thread.start);
    thread.start.uc_stack.ss_sp = stack;
    thread.start.uc_stack.ss_size = STACK_BYTES;
    makecontext(&thread.start, fiber_main, 0);
    thread.context = {{}, &thread.start, stack, STACK_BYTES};
}

void run_block() {
    std::fill_n(shared, grid->shared_bytes, POISON);
    grid->running = blockDim.x;
    for (unsigned thread = 0; thread < blockDim.x; ++thread) {
        grid->threads[thread].copies.clear();
        wake(thread);
    }
    while (grid->next_turn < blockDim.x && !grid->failed) {
        threadIdx = dim3(in_order(grid->next_turn++, blockDim.x), 0, 0);
        if (current().state == State::ready) switch_stack(grid->scheduler, current().context);
    }
    if (grid->running == 0 || grid->failed) return;
    for (threadIdx.x = 0; current().state == State::done;) ++threadIdx.x;
    record_failure("deadlock: it waits at a barrier or shuffle that others never reach");
}

void run_grid() {
    static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= 16);
    std::vector<unsigned char> memory(grid->shared_bytes + 2 * SHARED_GUARD_BYTES, GUARD);
    shared = memory.data() + SHARED_GUARD_BYTES;
    for (unsigned place = 0; place < gridDim.x && !grid->failed; ++place) {
        blockIdx = dim3(in_order(place, gridDim.x), 0, 0);
        run_block();
    }
    const auto intact = [](unsigned char* guard) {
        return size_t(std::count(guard, guard + SHARED_GUARD_BYTES, GUARD)) == SHARED_GUARD_BYTES;
    };
    if (!intact(shared - SHARED_GUARD_BYTES) || !intact(shared + grid->shared_bytes)) {
        snprintf(failure, sizeof failure, "a thread wrote outside its block's shared memory");
        grid->failed = true;
    }
}

size_t most_shared_bytes(const void* kernel) {
    const std::lock_guard lock(opt_in_mutex);
    return std::max(SHARED_BYTES_WITHOUT_OPT_IN, opted_in_bytes[kernel]);
}

}  // namespace

cudaError_t launch(Call call, unsigned blocks, unsigned threads, size_t shared_bytes) {
    if (blocks == 0 || threads == 0 || threads > MOST_THREADS) return cudaErrorInvalidValue;
    if (shared_bytes > most_shared_bytes(call.kernel)) return cudaErrorInvalidValue;
    void* const stacks = mmap(nullptr, threads * STACK_BYTES, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stacks == MAP_FAILED) return cudaErrorMemoryAllocation;

    Grid launched{call, shared_bytes, std::vector<Thread>(threads)};
    grid = &launched;
    gridDim = blocks;
    blockDim = threads;
    for (unsigned thread = 0; thread < threads; ++thread) {
        start_fiber(launched.threads[thread], static_cast<char*>(stacks) + thread * STACK_BYTES);
    }
    run_grid();
    grid = nullptr;

    ASAN_UNPOISON_MEMORY_REGION(stacks, threads * STACK_BYTES);  // Fibers never unwind.
    munmap(stacks, threads * STACK_BYTES);
    return launched.failed ? cudaErrorLaunchFailure : cudaSuccess;
}

void sync_block() {
    current().state = State::at_block_barrier;
    ++grid->at_block_barrier;
    release_block();
    yield();
}

void sync_warp(unsigned mask) { wait_in_group(State::at_warp_barrier, mask); }

uint64_t shuffle_bits(unsigned mask, uint64_t bits, unsigned source_lane) {
    current().offered = bits;
    current().source_lane = source_lane % WARP;
    wait_in_group(State::at_shuffle, mask);
    return current().received;
}

unsigned lanes_offering(unsigned mask, uint64_t offered, uint64_t sought) {
    current().offered = offered;
    current().sought = sought;
    wait_in_group(State::at_vote, mask);
    return current().received;
}

// The GPU may write at any time up to the wait, so the old bytes go now and the new ones come last.
void copy_async(void* to_shared, const void* from_global, size_t bytes) {
    const uintptr_t to = uintptr_t(to_shared), offset = to - uintptr_t(shared);
    require((to | uintptr_t(from_global)) % bytes == 0, "an asynchronous copy is misaligned");
    require(offset < grid->shared_bytes && offset + bytes <= grid->shared_bytes,
            "an asynchronous copy lands outside shared memory");
    memset(to_shared, POISON, bytes);
    current().copies.push_back({to_shared, from_global, bytes});
}

void wait_for_copies() {
    for (const Copy& copy : current().copies) memcpy(copy.to, copy.from, copy.bytes);
    current().copies.clear();
}

}  // namespace fus::emu

void fus_emu_reverse_order(int reversed) { fus::emu::reversed = reversed; }

// ---- The runtime

struct CUevent_st {
    std::chrono::steady_clock::time_point time;
};

const char* cudaGetErrorString(cudaError_t error) {
    switch (error) {
        case cudaSuccess: return "no error";
        case cudaErrorInvalidValue: return "invalid argument";
        case cudaErrorMemoryAllocation: return "out of memory";
        case cudaErrorLaunchFailure: return fus::emu::failure;
    }
    return "unrecognized error code";
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
    return posix_memalign(pointer, 256, bytes) == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
    std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to));
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t) {
    return cudaMemcpy(to, from, bytes, kind);
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t) {
    std::fill_n(static_cast<char*>(to), bytes, char(byte));
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
    event->time = std::chrono::steady_clock::now();
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
    *ms = std::chrono::duration<float, std::milli>(end->time - start->time).count();
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
    const std::lock_guard lock(fus::emu::opt_in_mutex);
    fus::emu::opted_in_bytes[kernel] = value;
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
    return *attributes = {}, cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*, int, size_t) {
    return *blocks = 1, cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaFree(void* pointer) { return free(pointer), cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventCreate(cudaEvent_t* event) { return *event = new CUevent_st, cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
