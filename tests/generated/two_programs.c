/* A C caller of two programs in one executable. */
#include <stdio.h>

#include "first/twice.h"
#include "second/math.h"

int main(void) {
    const float x[3] = {1, 2, 3};
    float doubled[3], shifted[3];
    const float shift = 10;
    fus_status status;
    if (fus_twice_run(3, x, doubled, NULL)) return 1;
    if (fus_math_run(3, doubled, &shift, shifted, &status) || status.fault) return 1;
    printf("%g %g %g\n", shifted[0], shifted[1], shifted[2]);

    printf("negative n: %s\n", fus_twice_error_message(fus_twice_run(-1, x, doubled, NULL)));
    printf("null input: %s\n", fus_twice_error_message(fus_twice_run(3, NULL, doubled, NULL)));
    printf("no elements: %d\n", fus_twice_launch(0, NULL, NULL, NULL, NULL, NULL));
    printf("no workspace: %d\n", fus_math_launch(3, x, &shift, shifted, NULL, NULL, NULL));
    printf("64-bit sizes: %d\n", fus_math_workspace_bytes(3LL << 30) >= 12ULL << 30);
    return 0;
}
