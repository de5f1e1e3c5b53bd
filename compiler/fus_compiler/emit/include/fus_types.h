/* The C types that the headers of all programs share. */
#ifndef FUS_TYPES_H
#define FUS_TYPES_H

#include <stdbool.h>
#include <stddef.h>

/* A cudaStream_t points to one of these, so callers need no CUDA header for it. */
struct CUstream_st;

/* A function that returns an int gives 0, a cudaError_t, or this: an element failed. */
enum { FUS_ELEMENT_FAILED = -1 };

/* What went wrong at run time. `fault` is 0 if nothing did. */
typedef struct fus_status {
    unsigned long long fault;
} fus_status;

/* A kernel as it runs on the current device. On a CPU, `threads` are the most that a launch
 * starts, `local_bytes` is each one's scratch, and what only a GPU has is 0. */
typedef struct fus_kernel_info {
    const char* name;
    int threads;            /* in a block */
    int elements_per_block;
    int shared_bytes;       /* for a block */
    int registers;          /* for a thread */
    int local_bytes;        /* for a thread: spilled registers, and arrays indexed at run time */
    int resident_blocks;    /* on one multiprocessor */
} fus_kernel_info;

#endif
