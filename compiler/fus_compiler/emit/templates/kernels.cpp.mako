// Prefixes: g_ an argument, s_ a value in the thread's scratch and m_ one where the caller keeps it,
// r_ a value in a register, v_ a variable, i_ a counter. Numbers after a name are a lane's slots.
#include "fus_simd_block.h"
% if any(variant.kernel.sinks for variant in variants):
#include "fus_simd_scatter.h"
% endif
${externs}\

namespace simd = fus::simd;
% for variant in variants:
<% kernel = variant.kernel %>\

% if variant.vector_bytes:
#if FUS_VECTOR_BYTES == ${variant.vector_bytes}
% endif
% for table in kernel.tables:
static const ${c_types[table.memory.dtype]} ${table_name(kernel, table.memory)}[] = {${", ".join(literal(entry, table.memory.dtype) for entry in table.entries)}};

% endfor
extern "C" void ${kernel.name}(
    ${",\n    ".join(parameters(kernel))}) {
    constexpr int LANES = FUS_VECTOR_BYTES / ${variant.word_bytes}, ELEMENTS = ${"1" if variant.vector_bytes else "LANES"};
    FUS_NAME_VECTORS(LANES);
% for argument, size in variant.flows.items():
    FUS_FLOW(${argument}, ${size}, ELEMENTS);
% endfor
% for sink in kernel.sinks:
    simd::Sink<${c_types[sink.dtype]}, fus::${sink.op.title()}, ${sink.width}, std::remove_pointer_t<decltype(${sink.arguments[0]})>> ${sink.name}(${sink.arguments[0]}, stretch);
% endfor

% if kernel.sweeps:
    FUS_NAME_PLACES(LANES, ELEMENTS);
    for (long long span_number = stretch.first / span; span_number == 0 || span_number * span < stretch.end; ++span_number) {
        [[maybe_unused]] const simd::Block<ELEMENTS> block{stretch, span_number * span};
        const long long start = block.first, end = fus::minimum(start + span, stretch.end);
${lines(variant, " " * 8)}\
    }
% else:
    const long long start = stretch.first, end = stretch.end;
${lines(variant, " " * 4)}\
% endif
}
% if variant.vector_bytes:
#endif
% endif
% endfor
<%def name="lines(variant, indent)">\
% for line in body_lines(variant):
${(indent + line).rstrip()}
% endfor
</%def>\
