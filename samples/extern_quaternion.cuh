#pragma once

// The quaternion (x, y, z, w) of a rotation matrix, with w >= 0.
__host__ __device__ inline void quaternion_of(const float (&R)[3][3], float (&q)[4]) {
    // Shepperd's method: this is 4 q q^T, and its largest row is the most accurate multiple of q.
    const float xy = R[0][1] + R[1][0], xz = R[0][2] + R[2][0], yz = R[1][2] + R[2][1];
    const float xw = R[2][1] - R[1][2], yw = R[0][2] - R[2][0], zw = R[1][0] - R[0][1];
    const float rows[4][4] = {
        {1 + R[0][0] - R[1][1] - R[2][2], xy, xz, xw},
        {xy, 1 - R[0][0] + R[1][1] - R[2][2], yz, yw},
        {xz, yz, 1 - R[0][0] - R[1][1] + R[2][2], zw},
        {xw, yw, zw, 1 + R[0][0] + R[1][1] + R[2][2]},
    };
    float largest = rows[0][0];
    for (int j = 0; j < 4; ++j) q[j] = rows[0][j];
    for (int i = 1; i < 4; ++i) {
        if (rows[i][i] <= largest) continue;
        largest = rows[i][i];
        for (int j = 0; j < 4; ++j) q[j] = rows[i][j];
    }
    const float scale = copysignf(0.5f / sqrtf(largest), q[3]);
    for (int j = 0; j < 4; ++j) q[j] *= scale;
}
