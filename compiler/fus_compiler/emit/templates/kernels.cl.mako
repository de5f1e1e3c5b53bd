// Prefixes: g_ an argument and o_ its offset in bytes, t_ its tile, h_ its pieces on their way there,
// s_ this element in local memory and m_ in global memory, x_ what lanes exchange, r_ a value in a
// register, v_ a variable, i_ a counter. Numbers after a name are a lane's slots.
% for dtype in optional_types:
#define FUS_${dtype.upper()}
% endfor
% if any(group.kernel.can_fail for group in groups):
#define FUS_CAN_FAIL
% endif
#include "fus_device.cl"
% for prototype in externs.prototypes:
${prototype};
% endfor
% for group in groups:
<% kernel = group.kernel %>\
% for table in kernel.tables:

constant ${types[table.memory.dtype]} ${table_name(kernel, table.memory)}[] = {${", ".join(literal(entry, table.memory.dtype) for entry in table.entries)}};
% endfor

kernel __attribute__((reqd_work_group_size(${kernel.threads}, 1, 1))) void ${kernel.name}(
% for pointer, name in arrays(kernel):
    global ${pointer} ${name}, const ulong o_${name},
% endfor
    ${"".join(f"const long {name}, " for name in [*kernel.sizes, *["span"] * kernel.sweeps])}const long n) {
    enum { THREADS = ${kernel.threads}, ELEMENTS = ${kernel.elements}, LANES = ${kernel.lanes} };
% if group.tile_bytes:
    local uint4 tiles[${group.tile_bytes // 16}];
% endif
% if group.exchanges.used_bytes:
    local ulong exchange[${group.exchanges.used_bytes // 8}];
% endif
% if group.votes:
    local int votes;
% endif
% for dtype, memory in group.exchanges.memories.items():
    local ${types[dtype]}* const ${memory.name} = (local ${types[dtype]}*)exchange;
% endfor
% for tile in (tile for tile in kernel.tiles if not tile.in_scratch):
    FUS_TILE(${tile.name}, ${types[tile.dtype]}, ${tile.rows}, ${tile.columns}, ${tile.row_pitch}, ${tile.element_stride}, ${tile.offset_bytes});${"  // rows, columns, row pitch, element stride, offset" if loop.first else ""}
% endfor
% for _, name in arrays(kernel):
    ${name} += o_${name} / sizeof *${name};
% endfor
% if kernel.scratch_bytes:
    scratch += get_group_id(0) * ${kernel.scratch_bytes};
% endif
    const uint thread = (uint)get_local_id(0) % THREADS;
    const int element = thread / LANES, lane = thread % LANES;

% if kernel.sweeps:
    const int place = element % GROUP;
    long span_number = get_group_id(0);
    do {
        const long span_end = min(span_number * span + span, n), first = span_number * span;
        const int count = FUS_COUNT(first, n);
${lines(group, " " * 8)}\
    } while (${f"(span_number += get_num_groups(0)) * span < n" if kernel.scratch_bytes else "false"});
% elif kernel.scratch_bytes:
    long first = (long)get_group_id(0) * ELEMENTS;
    do {
        const int count = FUS_COUNT(first, n);
${lines(group, " " * 8)}\
    } while ((first += (long)get_num_groups(0) * ELEMENTS) < n);
% else:
    const long first = (long)get_group_id(0) * ELEMENTS;
    const int count = FUS_COUNT(first, n);
${lines(group, " " * 4)}\
% endif
}
% endfor
${externs.definitions}\
<%def name="lines(group, indent)">\
% for line in body_lines(group):
${(indent + line).rstrip()}
% endfor
</%def>\
