/* The C types that the headers of all programs share. */
#ifndef FUS_TYPES_H
#define FUS_TYPES_H

#include <stdbool.h>
#include <stddef.h>

/* A cudaStream_t points to one of these, so callers need no CUDA header for it. */
struct CUstream_st;

/* A function that returns an int gives 0, a cudaError_t, or one of these: an element failed, or
 * the program takes a minimum or maximum over the batch and n is 0. */
enum { FUS_ELEMENT_FAILED = -1, FUS_EMPTY_BATCH = -2 };

/* What a run found out. */
typedef struct fus_status {
    unsigned long long fault; /* 0 if nothing went wrong */
    long long kept[15];       /* for each filtered output in turn, the elements that it holds */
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
