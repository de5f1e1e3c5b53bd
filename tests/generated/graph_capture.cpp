// Captures a launch of `chain` in a CUDA graph, then replays it on two different inputs.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#include "chain.h"

static void must(int error) {
    if (error == 0) return;
    fprintf(stderr, "%s\n", fus_chain_error_message(error));
    exit(1);
}

int main() {
    const long long n = 1000;
    float *x, *y;
    void* workspace;
    fus_status* status;
    must(cudaMallocManaged(&x, n * sizeof *x));
    must(cudaMallocManaged(&y, n * sizeof *y));
    must(cudaMalloc(&workspace, fus_chain_workspace_bytes(n)));
    must(cudaMalloc(&status, sizeof *status));

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    must(fus_chain_launch(n, x, y, workspace, status, stream));
    must(cudaStreamEndCapture(stream, &graph));
    must(cudaGraphInstantiate(&replay, graph, 0));

    for (int value = 1; value <= 2; ++value) {
        for (long long i = 0; i < n; ++i) x[i] = value;
        must(cudaGraphLaunch(replay, stream));
        must(cudaStreamSynchronize(stream));
        printf("%g\n", y[n - 1]);
    }
}
