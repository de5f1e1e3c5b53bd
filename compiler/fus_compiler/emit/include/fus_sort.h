// The sorts that host.cpp calls: stable, ascending, with -0 equal to 0 and NaN last.
//
// Key is an integer or a float of 4 or 8 bytes, and each NaN must be the positive quiet one. A sort
// may overwrite `keys`; `scratch` is aligned to 16 bytes. They take long to compile, so they stand
// apart: in fus_sort.cu for cuda and emu, and in fus_sort.cpp for cpu.
#ifndef FUS_SORT_H
#define FUS_SORT_H

struct CUstream_st;

#pragma GCC visibility push(hidden)  // A process may hold libraries for several targets.
namespace fus::host {

template <class Key> long long sort_bytes(long long n, bool argsort);

template <class Key>
int sort(long long n, Key* keys, Key* sorted, void* scratch, CUstream_st* stream);

template <class Key>
int argsort(long long n, Key* keys, long long* order, void* scratch, CUstream_st* stream);

}  // namespace fus::host
#pragma GCC visibility pop

#define FUS_SORTS_OF(Key)                                                     \
    template long long fus::host::sort_bytes<Key>(long long, bool);           \
    template int fus::host::sort(long long, Key*, Key*, void*, CUstream_st*); \
    template int fus::host::argsort(long long, Key*, long long*, void*, CUstream_st*);

// Ends the file that defines them. -DFUS_SORT_KEY=float saves the time that the other keys take.
#ifdef FUS_SORT_KEY
#define FUS_INSTANTIATE_SORTS FUS_SORTS_OF(FUS_SORT_KEY)
#else
#define FUS_INSTANTIATE_SORTS        \
    FUS_SORTS_OF(int)                \
    FUS_SORTS_OF(unsigned)           \
    FUS_SORTS_OF(long long)          \
    FUS_SORTS_OF(unsigned long long) \
    FUS_SORTS_OF(float)              \
    FUS_SORTS_OF(double)
#endif

#endif
