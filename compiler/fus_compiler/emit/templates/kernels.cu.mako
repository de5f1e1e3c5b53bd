// Prefixes: g_ an argument, t_ its tile, s_ this element in shared memory and m_ in global memory,
// r_ a value in a register, v_ a variable, i_ a counter. Numbers after a name are a lane's slots.
#include "fus_device.cuh"
% if any(kernel.sinks for kernel in kernels):
#include "fus_scatter.cuh"
% endif
${externs}\
% for kernel in kernels:
% for table in kernel.tables:

static __device__ const ${c_types[table.memory.dtype]} ${table_name(kernel, table.memory)}[] = {${", ".join(literal(entry, table.memory.dtype) for entry in table.entries)}};
% endfor

extern "C" __global__ void __maxnreg__(${kernel.register_cap}) ${kernel.name}(
    ${",\n    ".join(parameters(kernel))}) {
    using Block = fus::Block<${kernel.threads}, ${kernel.elements}, ${kernel.lanes}>;  // threads, elements, lanes per element
% for tile in kernel.tiles:
    using ${tile.name} [[maybe_unused]] = fus::Tile<${c_types[tile.dtype]}, ${tile.rows}, ${tile.columns}, ${tile.row_pitch}, ${tile.element_stride}, ${tile.offset_bytes}>;${"  // rows, columns, row pitch, element stride, offset" if loop.first else ""}
% endfor
% for sink in kernel.sinks:
% if sink.copied:
    using ${sink.name} = fus::CopiedSink<${c_types[sink.dtype]}, fus::${sink.op.title()}, ${sink.width}, ${sink.copied}, ${sink.offset_bytes}>;  // width, scalars, offset
% else:
    using ${sink.name} = fus::Sink<${c_types[sink.dtype]}, fus::${sink.op.title()}, ${sink.width}, ${slots(sink)}, ${sink.offset_bytes}, ${kernel.threads}>;  // width, slots, offset, threads
% endif
% endfor

% if kernel.scratch_bytes:
    [[maybe_unused]] unsigned char* const scratch = all_scratch + blockIdx.x * size_t{${kernel.scratch_bytes}};
% endif
% if kernel.sweeps:
    [[maybe_unused]] const int element = Block::element(), lane = Block::lane(), place = Block::place();
% if kernel.scratch_bytes:
    for (long long span_number = blockIdx.x; span_number == 0 || span_number * span < n; span_number += gridDim.x) {
${span(kernel, " " * 8)}\
    }
% else:
    const long long span_number = blockIdx.x;
${span(kernel, " " * 4)}\
% endif
% elif kernel.scratch_bytes:
    for (long long number = blockIdx.x; number * ${kernel.elements} < n; number += gridDim.x) {
        const Block block(number, n);
${lines(kernel, " " * 8)}\
    }
% else:
    const Block block(blockIdx.x, n);
${lines(kernel, " " * 4)}\
% endif
}
% endfor
<%def name="span(kernel, indent)">\
${indent}const long long span_end = fus::minimum(span_number * span + span, n);
${indent}[[maybe_unused]] const Block start(span_number * span / ${kernel.elements}, n), &block = start;
${lines(kernel, indent)}\
</%def>\
<%def name="lines(kernel, indent)">\
% for line in body_lines(kernel):
${(indent + line).rstrip()}
% endfor
</%def>\
