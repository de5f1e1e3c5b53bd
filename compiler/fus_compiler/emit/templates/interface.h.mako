<%def name="arrays(typed)">\
% for size in sizes:
    long long ${size},
% endfor
% for port in ports:
    ${typed(port.c_type)} ${port.c_name}, /* ${port.description}${"" if port.kept is None else f", of which status->kept[{port.kept}] rows are filled"} */
% endfor
</%def>\
/* Arrays are dense, row-major and aligned to their scalar, and outputs overlap nothing else.
 * A function that returns an int gives 0 on success. Any thread may call any function. */
#ifndef ${symbol}_INTERFACE_H
#define ${symbol}_INTERFACE_H

#include "fus_types.h"
% if dialect.buffer_type:

/* A cl_mem and a cl_command_queue point to these, so callers need no OpenCL header for them. */
struct _cl_mem;
struct _cl_command_queue;
% endif

#ifdef __cplusplus
extern "C" {
#endif

% if dialect.buffer_type:
/* Queues the program for n elements on `stream`, an in-order queue, and returns without waiting.
 * The first call for a context and device builds the kernels. A buffer with no bytes may be null. */
% else:
/* Queues the program for n elements on `stream`, and returns without waiting. It allocates
 * nothing, so a CUDA graph can capture it. All pointers are to device memory.
 * On the target cpu they are to host memory, `stream` is ignored, and it returns when done. */
% endif
int ${symbol}_launch(
${arrays(dialect.on_device)}\
    ${dialect.on_device("void*")} workspace, /* aligned to 16 bytes; may be null if it needs none */
    ${dialect.on_device("fus_status*")} status, /* cleared first; may be null unless _can_fail() */
    ${dialect.stream_type} stream);

/* How large the workspace must be. One workspace serves one launch at a time. */
size_t ${symbol}_workspace_bytes(${", ".join(f"long long {size}" for size in sizes)});

/* Whether the status must be read: an index can be out of range, or the program filters. */
bool ${symbol}_can_fail(void);

/* Runs the program on arrays in host memory, and waits for it. */
int ${symbol}_run(
${arrays(str)}\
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
