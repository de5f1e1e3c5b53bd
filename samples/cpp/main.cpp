// Throws particles, lets them fly for a second, and shows that they keep their energy.
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "drift.h"
#include "energy.h"

namespace {

constexpr long long N = 1000;
constexpr float GRAVITY[3] = {0, 0, -10}, DT = 0.125f;

struct Particles {
    std::vector<float> position = std::vector<float>(3 * N), velocity = position;
};

void require_success(int error) {
    if (error == 0) return;
    std::fprintf(stderr, "%s\n", fus_drift_error_message(error));
    std::exit(1);
}

Particles drifted(const Particles& now) {
    Particles next;
    require_success(fus_drift_run(N, now.position.data(), now.velocity.data(), GRAVITY, &DT,
                                  next.position.data(), next.velocity.data(), nullptr));
    return next;
}

void report(const char* moment, const Particles& particles) {
    std::vector<float> energy(N);
    require_success(fus_energy_run(N, particles.position.data(), particles.velocity.data(), GRAVITY,
                                   energy.data(), nullptr));
    std::printf("%s: last height %g, mean energy %g\n", moment, particles.position.back(),
                std::accumulate(energy.begin(), energy.end(), 0.0) / N);
}

}  // namespace

int main() {
    Particles particles;
    for (long long i = 0; i < N; ++i) particles.velocity[3 * i + 2] = i % 10;
    report("before", particles);
    for (int step = 0; step < 8; ++step) particles = drifted(particles);
    report("after", particles);
}
