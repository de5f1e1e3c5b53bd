#include "fus_sort.h"

#include <algorithm>
#include <numeric>

namespace fus::host {

template <class Key> static bool precedes(Key a, Key b) { return a < b || (a == a && b != b); }
template <class Key> long long sort_bytes(long long, bool) { return 0; }

template <class Key> int sort(long long n, Key* keys, Key* sorted, void*, CUstream_st*) {
    return std::stable_sort(sorted, std::copy_n(keys, n, sorted), precedes<Key>), 0;
}

template <class Key> int argsort(long long n, Key* keys, long long* order, void*, CUstream_st*) {
    std::iota(order, order + n, 0LL);
    std::stable_sort(order, order + n, [&](auto a, auto b) { return precedes(keys[a], keys[b]); });
    return 0;
}

}  // namespace fus::host

FUS_INSTANTIATE_SORTS
