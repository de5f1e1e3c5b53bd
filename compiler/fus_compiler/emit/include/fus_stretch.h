// What a thread hands to a CPU kernel, beside the arrays.
#ifndef FUS_STRETCH_H
#define FUS_STRETCH_H

namespace fus {

constexpr int MOST_VECTOR_BYTES = 64;

// The threads of a launch share this many locks, for the tables that they scatter into.
constexpr int LOCK_COUNT = 128;

struct alignas(64) Lock {
    bool taken = false;
};

struct Stretch {
    long long first, end;    // The elements to work on.
    unsigned char* scratch;  // The thread's own, aligned for any vector.
    bool bypasses_cache;     // The batch is so large that nothing written would stay there.
    Lock* locks;             // Null if no other thread runs.
};

}  // namespace fus

#endif
