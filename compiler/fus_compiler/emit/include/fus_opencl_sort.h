// The sorts that host.cpp calls on the target opencl. They mean what those of fus_sort.h do.
#ifndef FUS_OPENCL_SORT_H
#define FUS_OPENCL_SORT_H

#include "fus_opencl.h"

FUS_EMBED(fus_sort_cl, "fus_sort.cl");

namespace fus::host {
namespace {

// Small enough for an embedded GPU, and a whole wavefront of AMD's.
constexpr int SORT_THREADS = 64, KEYS_PER_THREAD = 8, SORT_TILE = SORT_THREADS * KEYS_PER_THREAD;

template <class Key, bool Orders> std::string sort_source() {
    const std::string word = sizeof(Key) == 4 ? "int" : "long";
    const std::string integer = is_signed<Key> ? word : "u" + word;
    const std::string key = !is_float<Key> ? integer : sizeof(Key) == 4 ? "float" : "double";
    return "#define Key " + key + "\n#define ORDERS " + std::to_string(Orders) +
           "\n#define THREADS " + std::to_string(SORT_THREADS) + "\n#define EACH " +
           std::to_string(KEYS_PER_THREAD) + "\n" + fus_sort_cl;
}

struct Runs {
    Place keys, order;
};

// The passes go to and fro between `result` and `spare`, and start so as to end in `result`.
template <class Key, bool Orders>
int merge_sort(long long n, Place keys, Runs result, Runs spare, cl_command_queue queue) {
    static Module module{sort_source<Key, Orders>, is_float<Key> && sizeof(Key) == 8};
    if (n == 0) return 0;
    for (long long length = SORT_TILE; length < n; length *= 2) std::swap(result, spare);
    const size_t tiles = (n + SORT_TILE - 1) / SORT_TILE;
    FUS_TRY(module.enqueue(queue, "fus_sort_tiles", tiles, SORT_THREADS, keys, result.keys,
                           result.order, n));
    for (long long length = SORT_TILE; length < n; length *= 2) {
        FUS_TRY(module.enqueue(queue, "fus_merge_runs", tiles, SORT_THREADS, result.keys,
                               result.order, spare.keys, spare.order, n, length));
        std::swap(result, spare);
    }
    return 0;
}

template <class Key> long long sort_bytes(long long n, bool argsort) {
    return argsort ? n * (sizeof(cl_long) + sizeof(Key)) : 0;
}

template <class Key>
int sort(long long n, Place keys, Place sorted, Place, cl_command_queue queue) {
    return merge_sort<Key, false>(n, keys, {sorted, sorted}, {keys, keys}, queue);
}

template <class Key>
int argsort(long long n, Place keys, Place order, Place scratch, cl_command_queue queue) {
    const Runs spare = {scratch + n * sizeof(cl_long), scratch};
    return merge_sort<Key, true>(n, keys, {keys, order}, spare, queue);
}

}  // namespace
}  // namespace fus::host

#endif
