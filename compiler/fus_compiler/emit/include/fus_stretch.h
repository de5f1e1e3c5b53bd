// What a thread hands to a CPU kernel, beside the arrays.
#ifndef FUS_STRETCH_H
#define FUS_STRETCH_H

namespace fus {

constexpr int MOST_VECTOR_BYTES = 64;

struct Stretch {
    long long first, end;    // The elements to work on.
    unsigned char* scratch;  // The thread's own, aligned for any vector.
    bool bypasses_cache;     // The batch is so large that nothing written would stay there.
};

}  // namespace fus

#endif
