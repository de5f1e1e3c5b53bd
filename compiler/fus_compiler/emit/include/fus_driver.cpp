// The main of the check executable: runs a program on the device, then judges it or times it.
//
// A batch repeats a few thousand distinct elements. The reference judges those, and each repeat
// must have the same bits, so a batch of any size is checked to its end at the speed of a copy.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <string>
#include <vector>

#include "fus_check.h"
#include "fus_machine.h"

namespace fus::check {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t GUARD_BYTES = 0;  // The sanitizer has its own, which catch reads too.
#else
constexpr size_t GUARD_BYTES = 64 << 10;
#endif
constexpr size_t DOWNLOAD_BYTES = 32 << 20;
constexpr int BATCHES = 7, MOST_LAUNCHES_PER_BATCH = 200;
constexpr double BATCH_MS = 10;

using Bytes = std::vector<unsigned char>;

[[noreturn]] void stop(int exit_status, const std::string& message) {
    fprintf(stderr, "%s\n", message.c_str());
    exit(exit_status);
}

void must(int error) {
    if (error) stop(1, std::string("error: ") + host::error_message(error));
}

// ---- Memory

// Device memory between two guard bands.
class Buffer {
  public:
    // Each buffer has its own guard byte, so that one guard copied over another still shows.
    Buffer(std::string name, size_t bytes, size_t misalignment_bytes, size_t number)
        : name(name),
          bytes(bytes),
          before_(GUARD_BYTES + misalignment_bytes),
          guard_(0xA0 + number % 32) {
        must(machine::allocate(&allocation_, before_ + bytes + GUARD_BYTES));
        must(machine::fill(allocation_, guard_, before_ + bytes + GUARD_BYTES));
    }
    Buffer(const Buffer&) = delete;
    ~Buffer() { must(machine::release(allocation_)); }

    char* data() const { return static_cast<char*>(allocation_) + before_; }
    void fill(int byte) { must(machine::fill(data(), byte, bytes)); }

    void fill_with_repeats(const Bytes& period) {
        must(machine::upload(data(), period.data(), period.size()));
        for (size_t done = period.size(); done < bytes; done *= 2) {
            must(machine::copy(data() + done, data(), std::min(done, bytes - done)));
        }
    }

    Bytes download(ptrdiff_t offset, size_t count) const {
        Bytes copy(count);
        if (count) must(machine::download(copy.data(), data() + offset, count));
        return copy;
    }

    bool guards_intact() const {
        return download(-before_, before_) == Bytes(before_, guard_) &&
               download(bytes, GUARD_BYTES) == Bytes(GUARD_BYTES, guard_);
    }

    // The offset of the first byte that does not repeat the period, or `bytes`.
    size_t end_of_repeats(const Bytes& period) const {
        Bytes periods = period;
        while (!period.empty() && periods.size() < std::min(DOWNLOAD_BYTES, bytes)) {
            periods.insert(periods.end(), period.begin(), period.end());
        }
        for (size_t done = period.size(); done < bytes; done += periods.size()) {
            const Bytes part = download(done, std::min(periods.size(), bytes - done));
            if (memcmp(part.data(), periods.data(), part.size()) == 0) continue;
            return done +
                   (std::mismatch(part.begin(), part.end(), periods.begin()).first - part.begin());
        }
        return bytes;
    }

    const std::string name;
    const size_t bytes;

  private:
    void* allocation_;
    const size_t before_;
    const unsigned char guard_;
};

std::vector<void*> pointers_to(std::vector<Bytes>& arrays) {
    std::vector<void*> pointers;
    for (Bytes& array : arrays) pointers.push_back(array.data());
    return pointers;
}

// ---- A batch on the device

struct Options {
    bool bench = false, misaligned = false;
    long long n = -1, seed = 0;
};

struct Trial {
    const Program& program;
    const std::vector<Array> arrays;
    const long long n, distinct;
    std::vector<Bytes> host;     // the distinct elements of each array
    std::deque<Buffer> buffers;  // each array, the workspace, the status
    std::vector<void*> device;

    Trial(const Program& program, const Options& options)
        : program(program),
          arrays(program.reference.arrays),
          n(options.n),
          distinct(std::min(n, program.distinct)) {
        for (const Array& array : arrays) {
            allocate(array.name, array.bytes(n), options.misaligned ? array.scalar_bytes() : 0);
            host.emplace_back(array.bytes(distinct));
        }
        allocate("the workspace", program.workspace_bytes(n), 0);
        allocate("the status", sizeof(fus_status), 0);
        draw(program.reference, distinct, options.seed, pointers_to(host).data());
        for (size_t a = 0; a < arrays.size(); ++a) {
            if (!arrays[a].is_output() && buffers[a].bytes) buffers[a].fill_with_repeats(host[a]);
        }
    }

    void allocate(const char* name, size_t bytes, size_t misalignment_bytes) {
        device.push_back(
            buffers.emplace_back(name, bytes, misalignment_bytes, buffers.size()).data());
    }

    void launch(bool with_status) {
        auto* status = with_status ? static_cast<fus_status*>(device.back()) : nullptr;
        must(program.launch(n, device.data(), device[arrays.size()], status, nullptr));
    }

    // What no kernel writes is left as NaN, or as a value that no bool has and few integers.
    void run_on_poison() {
        for (size_t a = 0; a < arrays.size(); ++a) {
            if (arrays[a].is_output()) buffers[a].fill(is_real(arrays[a].type) ? 0xFF : 0x95);
        }
        buffers[arrays.size()].fill(0xFF);
        launch(true);
        fus_status status;
        must(machine::download(&status, device.back(), sizeof status));
        if (status.fault == 0) return;
        char message[4096];
        program.status_message(&status, message, sizeof message);
        stop(1, message);
    }
};

// ---- Checking

// Prints each output's error, and gives what is wrong.
std::vector<std::string> problems_of(Trial& trial, std::vector<Bytes>& expected) {
    std::vector<std::string> problems;
    for (const Buffer& buffer : trial.buffers) {
        if (!buffer.guards_intact()) problems.push_back("a kernel wrote outside " + buffer.name);
    }
    for (size_t a = 0; a < trial.arrays.size(); ++a) {
        if (trial.arrays[a].is_output())
            trial.host[a] = trial.buffers[a].download(0, trial.host[a].size());
    }
    std::vector<fus_verdict> verdicts(trial.arrays.size());
    compare(trial.program.reference, trial.distinct, pointers_to(trial.host).data(),
            pointers_to(expected).data(), verdicts.data());

    const fus_verdict* verdict = verdicts.data();
    for (size_t a = 0; a < trial.arrays.size(); ++a) {
        const Array& array = trial.arrays[a];
        if (!array.is_output()) continue;
        printf("  %s: relative error %.1e\n", array.name, verdict->relative_error);
        const size_t end = trial.buffers[a].end_of_repeats(trial.host[a]);
        if (verdict->problem[0]) {
            problems.push_back(verdict->problem);
        } else if (end < array.bytes(trial.n)) {
            const size_t element = end / array.bytes(1);
            problems.push_back(std::string(array.name) + " differs between elements " +
                               std::to_string(element % trial.distinct) + " and " +
                               std::to_string(element) + ", which have the same inputs");
        }
        ++verdict;
    }
    return problems;
}

void check(Trial& trial) {
    std::vector<Bytes> expected = trial.host;
    for (size_t a = 0; a < expected.size(); ++a) {
        if (trial.arrays[a].is_output())
            expected[a].resize(trial.arrays[a].wide_bytes(trial.distinct));
    }
    const long long failed =
        reference(trial.program.reference, trial.distinct, pointers_to(expected).data());

    const auto run_and_judge = [&](const char* how) {
        printf("%s: N = %lld%s\n", trial.program.name, trial.n, how);
        trial.run_on_poison();
        if (failed >= 0)
            stop(1, "error: no kernel reported the index out of range in element " +
                        std::to_string(failed));
        std::string errors;
        for (const std::string& problem : problems_of(trial, expected))
            errors += "error: " + problem + "\n";
        if (!errors.empty()) stop(1, errors + "FAILED");
    };
#ifdef FUS_EMU
    run_and_judge(" on emu");
    fus_emu_reverse_order(true);
    run_and_judge(" on emu, threads in reverse order");
#elif defined(FUS_CPU)
    run_and_judge(" on cpu");
#else
    run_and_judge(" on cuda");
#endif
    puts("passed");
}

// ---- Timing

// The time of one call among `count` back to back. An extra call first keeps the queue full.
template <class Enqueue> double batch_ms(int count, Enqueue enqueue) {
    enqueue();
    float ms;
    must(machine::time(&ms, [&] {
        for (int call = 0; call < count; ++call) enqueue();
    }));
    return ms / count;
}

template <class Enqueue> double median_ms(Enqueue enqueue) {
    const double first_ms = std::max(batch_ms(1, enqueue), BATCH_MS / MOST_LAUNCHES_PER_BATCH);
    double times_ms[BATCHES];
    for (double& ms : times_ms) ms = batch_ms(std::max(1, int(BATCH_MS / first_ms)), enqueue);
    std::sort(times_ms, times_ms + BATCHES);
    return times_ms[BATCHES / 2];
}

void bench(Trial& trial) {
    size_t traffic_bytes = 0;
    for (const Array& array : trial.arrays) traffic_bytes += array.bytes(trial.n);
    trial.run_on_poison();
    const double ms = median_ms([&] { trial.launch(trial.program.can_fail()); });

    // Whole lines, so that an odd size cannot slow the copy and flatter the program.
    const size_t half_bytes = (traffic_bytes / 2 + 255) / 256 * 256;
    const Buffer from("", half_bytes, 0, 0), to("", half_bytes, 0, 0);
    const double copy_ms =
        median_ms([&] { must(machine::copy(to.data(), from.data(), to.bytes)); });
    printf("%s: N = %lld, %.4f ms, %.1f GB/s, %.0f%% of copy speed (%.4f ms)\n", trial.program.name,
           trial.n, ms, traffic_bytes / ms / 1e6, 100 * copy_ms / ms, copy_ms);

    for (int kernel = 0; kernel < trial.program.kernel_count(); ++kernel) {
        fus_kernel_info info;
        must(trial.program.describe_kernel(kernel, &info));
#ifdef FUS_CPU
        printf("  %s: %d threads, %d scratch bytes\n", info.name, info.threads, info.local_bytes);
#else
        printf(
            "  %s: %d threads, %d registers, %d local bytes, %d shared bytes, %d resident blocks\n",
            info.name, info.threads, info.registers, info.local_bytes, info.shared_bytes,
            info.resident_blocks);
#endif
    }
}

// ---- The command line

Options parse_options(const Program& program, int argc, char** argv) {
    const std::string usage = "usage: check [--bench] [-n N] [--seed SEED] [--misaligned]";
    const auto count = [&](const char* text) {
        const size_t digits = text ? strlen(text) : 0;
        if (digits == 0 || digits > 12 || strspn(text, "0123456789") < digits) stop(2, usage);
        return atoll(text);
    };
    Options options;
    for (int i = 1; i < argc; ++i) {
        const std::string word = argv[i];
        if (word == "--bench") options.bench = true;
        else if (word == "--misaligned") options.misaligned = true;
        else if (word == "-n") options.n = count(argv[++i]);
        else if (word == "--seed") options.seed = count(argv[++i]);
        else stop(2, usage);
    }
    if (options.bench && options.n == 0) stop(2, "error: a benchmark needs at least one element");
    if (options.n < 0) options.n = options.bench ? program.bench_n : program.check_n;
    return options;
}

}  // namespace

int drive(const Program& program, int argc, char** argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);  // Keeps errors in order with the rest in a log.
    const Options options = parse_options(program, argc, argv);
    Trial trial(program, options);
    options.bench ? bench(trial) : check(trial);
    return 0;
}

}  // namespace fus::check
