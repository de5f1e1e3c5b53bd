// Prefixes: g_ an argument, s_ a value in the thread's scratch and m_ one where the caller keeps it,
// r_ a value in a register, v_ a variable, i_ a counter. Numbers after a name are a lane's slots.
#include "fus_simd_block.h"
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

    for (long long first = stretch.first; first < stretch.end; first += ELEMENTS) {
        const simd::Block<ELEMENTS> block{stretch, first};
% for argument in variant.flows:
        flow_${argument}.begin(block);
% endfor
% for line in body_lines(variant):
${(" " * 8 + line).rstrip()}
% endfor
    }
}
% if variant.vector_bytes:
#endif
% endif
% endfor
