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
const Reference REFERENCE = {
    ${table_sizes},
    {
% for array in arrays:
        ${array},  // ${loop.index}
% endfor
    },
    {
% for step in steps:
        ${step},
% endfor
    },
};

}  // namespace reference
}  // namespace

extern "C" {

void ${symbol}_choose_sizes(long long* sizes) {
    fus::check::choose_sizes(reference::REFERENCE, sizes);
}

void ${symbol}_draw(const long long* sizes, unsigned long long seed, void* const* arrays) {
    fus::check::draw(reference::REFERENCE, sizes, seed, arrays);
}

void ${symbol}_reference(const long long* sizes, void* const* wide_arrays, fus_ending* ending) {
    fus::check::reference(reference::REFERENCE, sizes, wide_arrays, ending);
}

void ${symbol}_compare(const long long* sizes, void* const* arrays, const fus_ending* ending,
        void* const* wide_arrays, const fus_ending* expected, fus_verdict* verdicts) {
    fus::check::compare(reference::REFERENCE, sizes, arrays, ending, wide_arrays, expected, verdicts);
}

}  // extern "C"

#ifndef FUS_REFERENCE_ONLY
#include "${header}"

#ifdef FUS_OPENCL
template <class> using Passed = _cl_mem*;
#else
template <class Pointer> using Passed = Pointer;
#endif

int main(int argc, char** argv) {
    const auto launch = [](const long long* sizes, void* const* arrays, void* workspace,
                           fus_status* status) {
        return ${symbol}_launch(
            ${each_size},
% for port in ports:
            Passed<${port.c_type}>(arrays[${loop.index}]),
% endfor
            Passed<void*>(workspace), Passed<fus_status*>(status), nullptr);
    };
    const fus::check::Program program = {
        ${name},
        reference::REFERENCE,
        ${counts.distinct or 0},  // distinct elements
        ${counts.check_n},  // elements in a check
        ${hint},
        launch,
        [](const long long* sizes) { return ${symbol}_workspace_bytes(${each_size}); },
        ${symbol}_can_fail,
        ${symbol}_status_message,
        ${symbol}_error_message,
        ${symbol}_kernel_count,
        ${symbol}_describe_kernel,
    };
    return fus::check::drive(program, argc, argv);
}
#endif
