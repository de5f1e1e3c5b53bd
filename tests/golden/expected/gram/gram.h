/* Written by fus-gen, which overwrites any change. */
/* Arrays are dense, row-major and aligned to their scalar, and outputs overlap nothing else.
 * A function that returns an int gives 0 on success. Any thread may call any function. */
#ifndef fus_gram_INTERFACE_H
#define fus_gram_INTERFACE_H

#include "fus_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Queues the program for n elements on `stream`, and returns without waiting. It allocates
 * nothing, so a CUDA graph can capture it. All pointers are to device memory.
 * On the target cpu they are to host memory, `stream` is ignored, and it returns when done. */
int fus_gram_launch(
    long long n,
    const float* in_A, /* f32[N, 4, 4] */
    float* out_unit, /* f32[N, 4, 4] */
    void* workspace, /* aligned to 16 bytes; may be null if it needs none */
    fus_status* status, /* cleared first; may be null unless _can_fail() */
    struct CUstream_st* stream);

/* How large the workspace must be. One workspace serves one launch at a time. */
size_t fus_gram_workspace_bytes(long long n);

/* Whether the status must be read: an index can be out of range, or the program filters. */
bool fus_gram_can_fail(void);

/* Runs the program on arrays in host memory, and waits for it. */
int fus_gram_run(
    long long n,
    const float* in_A, /* f32[N, 4, 4] */
    float* out_unit, /* f32[N, 4, 4] */
    fus_status* status); /* may be null */

/* Says what a status in host memory means, naming the line and the element. Works as snprintf. */
int fus_gram_status_message(const fus_status* status, char* text, size_t capacity);

/* Says what a returned int means. */
const char* fus_gram_error_message(int error);

int fus_gram_kernel_count(void);
int fus_gram_describe_kernel(int kernel, fus_kernel_info* info);

#ifdef __cplusplus
}
#endif

#endif
