/* Calls a program on its own context and queue, and prints what each call returns. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>

#include "3d proj.h"

enum { N = 1000 };

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    const cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    const cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);

    static float x[N][3], y[N];
    for (int i = 0; i < N; ++i) x[i][0] = i, x[i][1] = 1, x[i][2] = 2;
    const cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL);
    const cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof y, NULL, NULL);
    const size_t workspace_bytes = fus_3d_proj_workspace_bytes(N);
    const cl_mem workspace = clCreateBuffer(context, 0, workspace_bytes, NULL, NULL);

    puts(fus_3d_proj_error_message(fus_3d_proj_launch(N, in, out, workspace, NULL, queue)));
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL);
    printf("%g %g\n", y[0], y[N - 1]);

    puts(fus_3d_proj_error_message(fus_3d_proj_launch(N + 1, in, out, workspace, NULL, queue)));
    puts(fus_3d_proj_error_message(fus_3d_proj_launch(N, in, out, NULL, NULL, queue)));
    const cl_command_queue unordered =
        clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    puts(fus_3d_proj_error_message(fus_3d_proj_launch(N, in, out, workspace, NULL, unordered)));
    return 0;
}
