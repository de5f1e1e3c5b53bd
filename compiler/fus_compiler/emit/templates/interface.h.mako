<%def name="arrays()">\
% for size in sizes:
    long long ${size},
% endfor
% for port in ports:
    ${port.c_type} ${port.c_name}, /* ${port.description}${"" if port.kept is None else f", of which status->kept[{port.kept}] rows are filled"} */
% endfor
</%def>\
/* Arrays are dense, row-major and aligned to their scalar, and outputs overlap nothing else.
 * A function that returns an int gives 0 on success. Any thread may call any function. */
#ifndef ${symbol}_INTERFACE_H
#define ${symbol}_INTERFACE_H

#include "fus_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Queues the program for n elements on `stream`, and returns without waiting. It allocates
 * nothing, so a CUDA graph can capture it. All pointers are to device memory.
 * On the target cpu they are to host memory, `stream` is ignored, and it returns when done. */
int ${symbol}_launch(
${arrays()}\
    void* workspace, /* aligned to 16 bytes; may be null if it needs none */
    fus_status* status, /* cleared first; may be null unless _can_fail() */
    struct CUstream_st* stream);

/* How large the workspace must be. One workspace serves one launch at a time. */
size_t ${symbol}_workspace_bytes(${", ".join(f"long long {size}" for size in sizes)});

/* Whether the status must be read: an index can be out of range, or the program filters. */
bool ${symbol}_can_fail(void);

/* Runs the program on arrays in host memory, and waits for it. */
int ${symbol}_run(
${arrays()}\
    fus_status* status); /* may be null */

/* Says what a status in host memory means, naming the line and the element. Works as snprintf. */
int ${symbol}_status_message(const fus_status* status, char* text, size_t capacity);

/* Says what a returned int means. */
const char* ${symbol}_error_message(int error);

int ${symbol}_kernel_count(void);
int ${symbol}_describe_kernel(int kernel, fus_kernel_info* info);

#ifdef __cplusplus
}
#endif

#endif
