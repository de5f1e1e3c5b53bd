__host__ __device__ inline void mix(int a, int b, int& sum, int& product) {
    sum = (a + b + 70) % 7;
    product = (a * b + 700) % 7;
}
