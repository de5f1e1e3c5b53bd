// Lets XLA launch any program whose sizes, arguments and outputs number PORT_COUNT.
#include <algorithm>
#include <string>
#include <utility>

#include "xla/ffi/api/ffi.h"

namespace {

namespace ffi = xla::ffi;

using Lengths = ffi::Span<const int64_t>;

// N, the sizes, the ports, the workspace, the status and the stream. Each is one 64-bit word, and
// the calling conventions of x86-64 and AArch64 pass such integers and pointers alike.
constexpr size_t WORD_COUNT = PORT_COUNT + 4;

template <size_t> using Word = intptr_t;

template <size_t... I>
int call(uint64_t function, const intptr_t* words, std::index_sequence<I...>) {
    return reinterpret_cast<int (*)(Word<I>...)>(function)(words[I]...);
}

// The workspace and the status are the last two results.
ffi::Error on_stream(void* stream, ffi::RemainingArgs arguments, ffi::RemainingRets results,
                     uint64_t function, Lengths lengths) {
    intptr_t words[WORD_COUNT];
    intptr_t* next = std::copy(lengths.begin(), lengths.end(), words);
    for (size_t i = 0; i < arguments.size(); ++i) {
        *next++ = intptr_t(arguments.get<ffi::AnyBuffer>(i)->untyped_data());
    }
    for (size_t i = 0; i < results.size(); ++i) {
        *next++ = intptr_t(results.get<ffi::AnyBuffer>(i).value()->untyped_data());
    }
    *next = intptr_t(stream);
    const int code = call(function, words, std::make_index_sequence<WORD_COUNT>{});
    if (code == 0) return ffi::Error::Success();
    return ffi::Error::Internal("the fus program failed with error " + std::to_string(code));
}

ffi::Error on_host(ffi::RemainingArgs arguments, ffi::RemainingRets results, uint64_t function,
                   Lengths lengths) {
    return on_stream(nullptr, arguments, results, function, lengths);
}

template <class Binding> auto with_operands(Binding binding) {
    return std::move(binding)
        .RemainingArgs()
        .RemainingRets()
        .template Attr<uint64_t>("function")
        .template Attr<Lengths>("lengths");
}

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(fus_on_CUDA, on_stream,
                              with_operands(ffi::Ffi::Bind().Ctx<ffi::PlatformStream<void*>>()));
XLA_FFI_DEFINE_HANDLER_SYMBOL(fus_on_cpu, on_host, with_operands(ffi::Ffi::Bind()));
