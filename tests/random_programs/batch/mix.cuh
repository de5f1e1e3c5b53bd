#ifdef __OPENCL_VERSION__
void mix_mod_7(int a, int b, int* sum, int* product) {
    *sum = (a + b + 70) % 7;
    *product = (a * b + 700) % 7;
}
#else
__host__ __device__ inline void mix_mod_7(int a, int b, int& sum, int& product) {
    sum = (a + b + 70) % 7;
    product = (a * b + 700) % 7;
}
#endif
