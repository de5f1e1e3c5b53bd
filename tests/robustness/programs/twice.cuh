#ifdef __OPENCL_VERSION__
void twice(const float a[3], float result[3]) {
#else
__host__ __device__ void twice(const float (&a)[3], float (&result)[3]) {
#endif
    for (int i = 0; i < 3; ++i) result[i] = 2 * a[i];
}
