// The main of the check executable: runs a program on the device, then judges it or times it.
//
// Where it can, a batch repeats a few thousand distinct elements. The reference judges those, and
// each repeat must have the same bits, so the batch is checked to its end at the speed of a copy.
#include <deque>

#include "fus_check.h"
#include "fus_check_buffer.h"

namespace fus::check {
namespace {

constexpr int BATCHES = 7, MOST_LAUNCHES_PER_BATCH = 200;
constexpr double BATCH_MS = 10;

std::vector<void*> pointers_to(std::vector<Bytes>& arrays) {
    std::vector<void*> pointers;
    for (Bytes& array : arrays) pointers.push_back(array.data());
    return pointers;
}

// ---- A batch on the device

struct Options {
    bool bench = false, misaligned = false;
    long long seed = 0;
    std::vector<long long> sizes;
};

struct Trial {
    const Program& program;
    const std::vector<long long> sizes;
    std::vector<long long> drawn_sizes;  // the same, but with the distinct elements for N
    std::vector<Array> arrays;           // the arguments and the outputs
    std::vector<Bytes> host;             // what is drawn or judged of each
    std::deque<Buffer> buffers;          // each array, the workspace, the status
    std::vector<void*> device;

    Trial(const Program& program, const Options& options)
        : program(program), sizes(options.sizes), drawn_sizes(sizes) {
        if (program.distinct) drawn_sizes[0] = std::min(sizes[0], program.distinct);
        for (const Array& array : program.reference.arrays) {
            if (array.role == Role::intermediate) continue;
            const size_t part_bytes = Array::bytes_of(array.part_type());
            arrays.push_back(array);
            allocate(array.name, array.bytes(sizes.data()), options.misaligned ? part_bytes : 0);
            host.emplace_back(array.role == Role::argument ? array.bytes(drawn_sizes.data()) : 0);
        }
        allocate("the workspace", program.workspace_bytes(sizes.data()), 0);
        allocate("the status", sizeof(fus_status), 0);
        draw(program.reference, drawn_sizes.data(), options.seed, pointers_to(host).data());
        for (size_t a = 0; a < arrays.size(); ++a) {
            if (!host[a].empty()) buffers[a].fill_with_repeats(host[a]);
        }
    }

    void allocate(const char* name, size_t bytes, size_t misalignment_bytes) {
        buffers.emplace_back(name, bytes, misalignment_bytes * machine::CAN_MISALIGN,
                             buffers.size());
        must(machine::argument(&device.emplace_back(), buffers.back().data(), bytes));
    }

    int launch(bool with_status) {
        auto* status = with_status ? static_cast<fus_status*>(device.back()) : nullptr;
        return program.launch(sizes.data(), device.data(), device[arrays.size()], status);
    }

    // What no kernel writes is left as NaN, or as a value that no bool has and few integers.
    fus_ending run_on_poison() {
        for (size_t a = 0; a < arrays.size(); ++a) {
            if (arrays[a].role == Role::output) buffers[a].fill(arrays[a].is_real() ? 0xFF : 0x95);
        }
        buffers[arrays.size()].fill(0xFF);
        const int error = launch(true);
        if (error == FUS_EMPTY_BATCH) return {{}, true};
        if (error) stop(1, std::string("error: ") + program.error_message(error));
        fus_ending ending = {};
        must(machine::download(&ending.status, buffers.back().data(), sizeof ending.status));
        return ending;
    }

    void stop_at_fault(const fus_status& status) const {
        if (status.fault == 0) return;
        char message[4096];
        program.status_message(&status, message, sizeof message);
        const std::string hint = program.drawing_hint;
        stop(1, message + (hint.empty() ? "" : "\nhint: " + hint));
    }

    // `name: N = 1000, V = 1001`
    std::string heading() const {
        std::string text = program.name + (": N = " + std::to_string(sizes[0]));
        const long long* size = sizes.data();
        for (const TableSize& each : program.reference.table_sizes) {
            text += std::string(", ") + each.name + " = " + std::to_string(*++size);
        }
        return text;
    }
};

// ---- Checking

struct Expected {
    std::vector<Bytes> outputs;
    std::vector<void*> arrays;
    fus_ending ending;

    explicit Expected(Trial& trial) : arrays(pointers_to(trial.host)) {
        const Sizes sizes = trial.drawn_sizes.data();
        for (size_t a = 0; a < arrays.size(); ++a) {
            const Array& array = trial.arrays[a];
            if (array.role != Role::output) continue;
            const size_t bytes = row_count(array.extent, sizes) * array.wide_row_bytes();
            arrays[a] = outputs.emplace_back(bytes).data();
        }
        reference(trial.program.reference, sizes, arrays.data(), &ending);
    }
};

// Runs the kernels, prints each output's error, and gives what is wrong.
std::vector<std::string> problems_of(Trial& trial, const Expected& expected) {
    const fus_ending ending = trial.run_on_poison();
    const Sizes sizes = trial.drawn_sizes.data();
    for (size_t a = 0; a < trial.arrays.size(); ++a) {
        if (trial.arrays[a].role != Role::output) continue;
        trial.host[a] = trial.buffers[a].download(0, trial.arrays[a].bytes(sizes));
    }
    std::vector<fus_verdict> verdicts(1 + trial.arrays.size());
    compare(trial.program.reference, sizes, pointers_to(trial.host).data(), &ending,
            expected.arrays.data(), &expected.ending, verdicts.data());

    std::vector<std::string> problems;
    for (const Buffer& buffer : trial.buffers) {
        if (!buffer.guards_intact()) problems.push_back("a kernel wrote outside " + buffer.name);
    }
    const fus_verdict* verdict = verdicts.data();
    if (verdict->problem[0]) return problems.push_back(verdict->problem), problems;
    if (problems.empty()) trial.stop_at_fault(ending.status);
    if (ending.refused_empty_batch || ending.status.fault) return problems;

    for (size_t a = 0; a < trial.arrays.size(); ++a) {
        const Array& array = trial.arrays[a];
        if (array.role != Role::output) continue;
        printf("  %s: relative error %.1e\n", array.name, (++verdict)->relative_error);
        const size_t end = trial.buffers[a].end_of_repeats(trial.host[a]);
        if (verdict->problem[0]) {
            problems.push_back(verdict->problem);
        } else if (end < trial.buffers[a].bytes) {
            const size_t element = end / array.row_bytes();
            problems.push_back(std::string(array.name) + " differs between elements " +
                               std::to_string(element % sizes[0]) + " and " +
                               std::to_string(element) + ", which have the same inputs");
        }
    }
    return problems;
}

void check(Trial& trial) {
    const Expected expected(trial);
    const auto run_and_judge = [&](const char* how) {
        printf("%s%s\n", trial.heading().c_str(), how);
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
#elif defined(FUS_OPENCL)
    run_and_judge((" on " + host::name_of(host::device_of(machine::queue))).c_str());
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
    const fus_status status = trial.run_on_poison().status;
    trial.stop_at_fault(status);
    size_t traffic_bytes = 0;
    for (const Array& array : trial.arrays) {
        traffic_bytes += array.kept < 0 ? array.bytes(trial.sizes.data())
                                        : status.kept[array.kept] * array.row_bytes();
    }
    const double ms = median_ms([&] { must(trial.launch(trial.program.can_fail())); });

    // Whole lines, so that an odd size cannot slow the copy and flatter the program.
    const size_t half_bytes = (std::max<size_t>(1, traffic_bytes / 2) + 255) / 256 * 256;
    const Buffer from("", half_bytes, 0, 0), to("", half_bytes, 0, 0);
    const double copy_ms =
        median_ms([&] { must(machine::copy(to.data(), from.data(), to.bytes)); });
    printf("%s, %.4f ms, %.1f GB/s, %.0f%% of copy speed (%.4f ms)\n", trial.heading().c_str(), ms,
           traffic_bytes / ms / 1e6, 100 * copy_ms / ms, copy_ms);

    for (int kernel = 0; kernel < trial.program.kernel_count(); ++kernel) {
        fus_kernel_info info;
        must(trial.program.describe_kernel(kernel, &info));
#ifdef FUS_CPU
        printf("  %s: %d threads, %d scratch bytes\n", info.name, info.threads, info.local_bytes);
#elif defined(FUS_OPENCL)
        printf("  %s: %d threads, %d bytes of local memory\n", info.name, info.threads,
               info.shared_bytes);
#else
        printf(
            "  %s: %d threads, %d registers, %d local bytes, %d shared bytes, %d resident blocks\n",
            info.name, info.threads, info.registers, info.local_bytes, info.shared_bytes,
            info.resident_blocks);
#endif
    }
}

// ---- The command line

[[noreturn]] void stop_with_usage() {
    stop(2, "usage: check [--bench] [-n N] [-D SIZE=LENGTH]... [--seed SEED] [--misaligned]");
}

long long parse_count(const char* text) {
    const size_t digits = text ? strlen(text) : 0;
    if (digits == 0 || digits > 12 || strspn(text, "0123456789") < digits) stop_with_usage();
    return atoll(text);
}

void parse_size(const Reference& reference, const char* text, long long* sizes) {
    const char* const equals = text ? strchr(text, '=') : nullptr;
    if (!equals) stop_with_usage();
    const std::string name(text, equals);
    for (const TableSize& size : reference.table_sizes) {
        ++sizes;
        if (name == size.name) return void(*sizes = parse_count(equals + 1));
    }
    stop(2, "error: no table has a size called " + name);
}

// A product of sizes that overflowed would allocate too little.
void require_possible(const Reference& reference, Sizes sizes) {
    for (const Array& array : reference.arrays) {
        double bytes = array.wide_row_bytes();
        for (Length axis : array.extent) bytes *= length(axis, sizes);
        if (bytes > 0x1p56)
            stop(1, std::string("error: there is not enough memory for ") + array.name);
    }
}

Options parse_options(const Program& program, int argc, char** argv) {
    Options options;
    options.sizes.assign(1 + program.reference.table_sizes.size(), -1);
    long long& n = options.sizes[0];
    for (int i = 1; i < argc; ++i) {
        const std::string word = argv[i];
        if (word == "--bench") options.bench = true;
        else if (word == "--misaligned") options.misaligned = true;
        else if (word == "-n") n = parse_count(argv[++i]);
        else if (word == "-D") parse_size(program.reference, argv[++i], options.sizes.data());
        else if (word == "--seed") options.seed = parse_count(argv[++i]);
        else stop_with_usage();
    }
    if (options.bench && n == 0) stop(2, "error: a benchmark needs at least one element");
#ifdef FUS_EMU
    if (n < 0) n = program.check_n;
#else
    if (n < 0 && !options.bench) n = program.check_n;
#endif
    choose_sizes(program.reference, options.sizes.data());
    require_possible(program.reference, options.sizes.data());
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
