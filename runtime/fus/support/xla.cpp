// Lets XLA launch any program that has PORT_COUNT arguments and outputs.
#include <string>
#include <utility>

#include "xla/ffi/api/ffi.h"

namespace {

namespace ffi = xla::ffi;

// The ports, then the workspace, the status and the stream.
constexpr size_t POINTER_COUNT = PORT_COUNT + 3;

template <size_t> using Pointer = void*;

template <size_t... I>
int call(uint64_t function, long long n, void** pointers, std::index_sequence<I...>) {
    return reinterpret_cast<int (*)(long long, Pointer<I>...)>(function)(n, pointers[I]...);
}

// The workspace and the status are the last two results.
ffi::Error on_stream(void* stream, ffi::RemainingArgs arguments, ffi::RemainingRets results,
                     uint64_t function, int64_t n) {
    void* pointers[POINTER_COUNT];
    void** next = pointers;
    for (size_t i = 0; i < arguments.size(); ++i) {
        *next++ = arguments.get<ffi::AnyBuffer>(i)->untyped_data();
    }
    for (size_t i = 0; i < results.size(); ++i) {
        *next++ = results.get<ffi::AnyBuffer>(i).value()->untyped_data();
    }
    *next = stream;
    const int code = call(function, n, pointers, std::make_index_sequence<POINTER_COUNT>{});
    if (code == 0) return ffi::Error::Success();
    return ffi::Error::Internal("the fus program failed with error " + std::to_string(code));
}

ffi::Error on_host(ffi::RemainingArgs arguments, ffi::RemainingRets results, uint64_t function,
                   int64_t n) {
    return on_stream(nullptr, arguments, results, function, n);
}

template <class Binding> auto with_operands(Binding binding) {
    return std::move(binding)
        .RemainingArgs()
        .RemainingRets()
        .template Attr<uint64_t>("function")
        .template Attr<int64_t>("n");
}

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(fus_on_CUDA, on_stream,
                              with_operands(ffi::Ffi::Bind().Ctx<ffi::PlatformStream<void*>>()));
XLA_FFI_DEFINE_HANDLER_SYMBOL(fus_on_cpu, on_host, with_operands(ffi::Ffi::Bind()));
