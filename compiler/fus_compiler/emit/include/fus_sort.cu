// fus_sort.h by CUB's radix sort, or on the emulator by its plain twin.
#include "fus_sort.h"

#include "fus_cuda_host.h"

#ifdef FUS_EMU
#include <algorithm>
#else
#include <cub/device/device_radix_sort.cuh>
#endif

namespace fus::host {
namespace {

// Up to here a count or a position takes four bytes, and sorting is faster.
constexpr long long MOST_NARROW_COUNT = 0x7FFFFFFF;

// CUB needs a GPU to say how much it wants, and refuses less. Beside a second array of keys, that
// is 1 KiB for each tile of several thousand keys, and 16 KiB for each 2^30.
constexpr long long COUNTER_BYTES = 64 << 10, COUNTER_BYTES_PER_KEY = 1;

enum Part { OTHER_KEYS, COUNTERS, POSITIONS, END };

template <class Key> size_t offset_of(Part part, long long n) {
    const long long part_bytes[] = {n * (long long)sizeof(Key),
                                    COUNTER_BYTES + n * COUNTER_BYTES_PER_KEY, n * 8};
    return offset_bytes(part_bytes, part);
}

#ifdef FUS_EMU

// The twins spoil all that CUB may, so that a caller who counts on it fails here too.

template <class Key> bool precedes(Key a, Key b) { return a < b || (a == a && b != b); }

template <class Key, class Count>
int sort_keys(Count n, Key* keys, Key* sorted, void* scratch, cudaStream_t) {
    std::fill_n(static_cast<char*>(scratch), offset_of<Key>(POSITIONS, n), -1);
    std::stable_sort(sorted, std::copy_n(keys, n, sorted), precedes<Key>);
    return 0;
}

template <class Key, class Count>
int sort_positions(Count n, Key* keys, Count*& positions, Count*, char* scratch, cudaStream_t) {
    std::fill_n(scratch, offset_of<Key>(POSITIONS, n), -1);
    std::stable_sort(positions, positions + n,
                     [&](Count a, Count b) { return precedes(keys[a], keys[b]); });
    std::fill_n(keys, n, Key(-1));
    return 0;
}

#else

// Sorting between `keys` and `sorted` would end in the wrong one, and cost a copy.
template <class Key, class Count>
int sort_keys(Count n, Key* keys, Key* sorted, void* scratch, cudaStream_t stream) {
    size_t bytes = offset_of<Key>(POSITIONS, n);
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted, n, 0, width_bits<Key>,
                                          stream);
}

// Leaves `positions` pointing to the result, which may be in `spare`.
template <class Key, class Count>
int sort_positions(Count n, Key* keys, Count*& positions, Count* spare, char* scratch,
                   cudaStream_t stream) {
    cub::DoubleBuffer<Key> both_keys(keys, reinterpret_cast<Key*>(scratch));
    cub::DoubleBuffer<Count> both_positions(positions, spare);
    size_t bytes = offset_of<Key>(POSITIONS, n) - offset_of<Key>(COUNTERS, n);
    FUS_TRY(cub::DeviceRadixSort::SortPairs(scratch + offset_of<Key>(COUNTERS, n), bytes, both_keys,
                                            both_positions, n, 0, width_bits<Key>, stream));
    positions = both_positions.Current();
    return 0;
}

#endif

constexpr int THREADS = 256, POSITIONS_PER_THREAD = 8;

// Copies positions to a wider type; or, from nowhere, counts them.
template <class From, class To>
__global__ void write_positions(const From* from, To* to, size_t n) {
    const size_t first = size_t(blockIdx.x) * THREADS * POSITIONS_PER_THREAD + threadIdx.x;
    To held[POSITIONS_PER_THREAD];
    for (int k = 0; k < POSITIONS_PER_THREAD; ++k) {
        const size_t i = first + k * THREADS;
        held[k] = from && i < n ? from[i] : i;
    }
    for (int k = 0; k < POSITIONS_PER_THREAD; ++k) {
        if (const size_t i = first + k * THREADS; i < n) to[i] = held[k];
    }
}

template <class From, class To>
int launch_positions(const From* from, To* to, size_t n, cudaStream_t stream) {
    void* arguments[] = {&from, &to, &n};
    const dim3 grid((n - 1) / (THREADS * POSITIONS_PER_THREAD) + 1);
    return cudaLaunchKernel(write_positions<From, To>, grid, dim3(THREADS), arguments, 0, stream);
}

// The scratch holds two arrays of narrow positions, or one of wide ones beside `order` itself.
template <class Key, class Count>
int find_order(Count n, Key* keys, long long* order, char* scratch, cudaStream_t stream) {
    Count* positions = reinterpret_cast<Count*>(scratch + offset_of<Key>(POSITIONS, n));
    Count* const spare = sizeof(Count) == 4 ? positions + n : reinterpret_cast<Count*>(order);
    FUS_TRY(launch_positions<Count>(nullptr, positions, n, stream));
    FUS_TRY(sort_positions(n, keys, positions, spare, scratch, stream));
    return launch_positions(positions, order, n, stream);
}

}  // namespace

template <class Key> long long sort_bytes(long long n, bool argsort) {
    return n ? offset_of<Key>(argsort ? END : POSITIONS, n) : 0;
}

template <class Key>
int sort(long long n, Key* keys, Key* sorted, void* scratch, CUstream_st* stream) {
    if (n == 0) return 0;
    if (n <= MOST_NARROW_COUNT) return sort_keys(unsigned(n), keys, sorted, scratch, stream);
    return sort_keys(n, keys, sorted, scratch, stream);
}

template <class Key>
int argsort(long long n, Key* keys, long long* order, void* scratch, CUstream_st* stream) {
    char* const bytes = static_cast<char*>(scratch);
    if (n == 0) return 0;
    if (n <= MOST_NARROW_COUNT) return find_order(unsigned(n), keys, order, bytes, stream);
    return find_order(n, keys, order, bytes, stream);
}

}  // namespace fus::host

FUS_INSTANTIATE_SORTS
