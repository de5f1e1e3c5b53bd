// The parts of host.cpp that are the same for every program and every target.
#ifndef FUS_HOST_H
#define FUS_HOST_H

#include <stdint.h>
#include <stdio.h>

#include <initializer_list>

#include "fus_math.h"
#include "fus_types.h"

#define FUS_TRY(call)                               \
    do {                                            \
        if (const int error = (call)) return error; \
    } while (false)

// Internal linkage lets programs from different versions of fus share an executable.
namespace fus::host {
namespace {

static_assert(offsetof(fus_status, kept) == sizeof(Status));

// Every target gives these CUDA's numbers.
constexpr int INVALID_ARGUMENT = 1, OUT_OF_MEMORY = 2;
constexpr size_t PART_ALIGNMENT_BYTES = 256;

// ---- Sizes

// Whether no length is negative, and each product of them is within the limit.
inline bool at_most(long long limit, std::initializer_list<long long> lengths) {
    for (const long long length : lengths) {
        if (length < 0 || length > limit) return false;
        limit /= maximum(length, 1LL);
    }
    return true;
}

// How a kernel that combines elements shares them out. There is a span even of no elements.
struct Spans {
    long long length, count;

    Spans(long long n, long long wanted, long long shortest, long long longest) : length(shortest) {
        while (length < longest && length * wanted < n) length *= 2;
        count = maximum((n + length - 1) / length, 1LL);
    }
};

// How a GPU's kernel covers the batch.
struct Grid {
    int elements_per_block;
    long long most_blocks;

    long long blocks(long long n, long long span) const {
        const long long share = span ? span : elements_per_block;
        return minimum(maximum<long long>((n + share - 1) / share, span > 0), most_blocks);
    }
};

// ---- Memory

// Converts to a pointer to any type, as void* does in C.
struct Address {
    void* pointer = nullptr;
    template <class T> operator T*() const { return static_cast<T*>(pointer); }
};

inline Address inside(void* memory, size_t offset_bytes) {
    return {static_cast<char*>(memory) + offset_bytes};
}

// Where a part starts, when parts of these sizes follow one another.
inline size_t offset_bytes(const long long* part_bytes, int part) {
    size_t units = 0;
    for (int before = 0; before < part; ++before) {
        units += (part_bytes[before] + PART_ALIGNMENT_BYTES - 1) / PART_ALIGNMENT_BYTES;
    }
    return units * PART_ALIGNMENT_BYTES;
}

// A kernel that meets a bad pointer ruins the whole context, so what can be refused is.
inline bool usable(const void* pointer, size_t bytes, size_t alignment_bytes) {
    return bytes == 0 || (pointer != nullptr && uintptr_t(pointer) % alignment_bytes == 0);
}

// The device's copy of something on the host, for the length of one call.
struct Mirror {
    long long bytes;
    const void* from;  // null unless the program reads it
    void* to;          // null unless the program writes it
    Address device = {};
};

// ---- Messages

inline int status_message(const fus_status* status, const char* const* sites, int site_count,
                          char* text, size_t capacity) {
    const Status record{status->fault};
    if (record.fault == 0) return snprintf(text, capacity, "no error");
    if (fault_site(record) >= site_count)
        return snprintf(text, capacity, "not this program's status");
    return snprintf(text, capacity, "%s: error: an index is out of range in element %lld",
                    sites[fault_site(record)], fault_element(record));
}

inline const char* target_error_message(int error);

inline const char* error_message(int error) {
    if (error == FUS_ELEMENT_FAILED) return "an element failed at run time";
    return target_error_message(error);
}

}  // namespace
}  // namespace fus::host

#endif
