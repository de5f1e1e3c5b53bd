// The program once more, call by call in plain loops, and the main that checks the kernels by it.
// This file follows from the DAG alone, so a fault in planning or lowering cannot reach it.
#include "fus_check.h"
${externs}
namespace {
namespace reference {

using namespace fus::check;

% for function in functions:
${function}

% endfor
void element(void* const* wide) {
    program(${", ".join(f"({wide_type(port.value.dtype)}*)wide[{i}]" for i, port in enumerate(ports))});
}

const Reference REFERENCE = {
    {
% for array in arrays:
        {${", ".join(array)}},
% endfor
    },
    element,
};

}  // namespace reference
}  // namespace

extern "C" {

void ${symbol}_draw(long long n, unsigned long long seed, void* const* arrays) {
    fus::check::draw(reference::REFERENCE, n, seed, arrays);
}

long long ${symbol}_reference(long long n, void* const* wide_arrays) {
    return fus::check::reference(reference::REFERENCE, n, wide_arrays);
}

void ${symbol}_compare(long long n, void* const* arrays, void* const* wide_arrays, fus_verdict* verdicts) {
    fus::check::compare(reference::REFERENCE, n, arrays, wide_arrays, verdicts);
}

}  // extern "C"

#ifndef FUS_REFERENCE_ONLY
#include "${header}"

#ifdef FUS_EMU
constexpr long long BENCH_N = ${sizes.check_n};
#else
constexpr long long BENCH_N = ${sizes.bench_n};
#endif

int main(int argc, char** argv) {
    const auto launch = [](long long n, void* const* arrays, void* workspace, fus_status* status,
                           CUstream_st* stream) {
        return ${symbol}_launch(
            n,
% for port in ports:
            static_cast<${port.c_type}>(arrays[${loop.index}]),
% endfor
            workspace, status, stream);
    };
    const fus::check::Program program = {
        ${name},
        reference::REFERENCE,
        ${sizes.distinct},  // distinct elements
        ${sizes.check_n},  // elements in a check
        BENCH_N,
        launch,
        ${symbol}_workspace_bytes,
        ${symbol}_can_fail,
        ${symbol}_status_message,
        ${symbol}_kernel_count,
        ${symbol}_describe_kernel,
    };
    return fus::check::drive(program, argc, argv);
}
#endif
