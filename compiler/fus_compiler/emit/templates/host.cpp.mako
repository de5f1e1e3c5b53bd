<%
    program, ports, parts = host.program, host.ports, host.parts()
    symbol, launches, sizes = program.symbol, program.launches, ", ".join(host.sizes)
    typed_sizes = ", ".join(f"long long {size}" for size in host.sizes)
    everything = ", ".join([*host.sizes, *(port.c_name for port in ports), "status"])
%>\
<%def name="arguments(typed)">\
% for size in host.sizes:
    long long ${size},
% endfor
% for port in host.ports:
    ${typed(port.c_type)} ${port.c_name},
% endfor
</%def>\
<%def name="spans()">\
% for declaration in host.spans():
    [[maybe_unused]] const ${declaration};${"  // elements, spans wanted, shortest, longest" if loop.first else ""}
% endfor
</%def>\
#include "${header}"

#include "${dialect.header}"
% if program.sorted_types:
#include "${dialect.sort_header}"
% endif

% for declaration in host.declarations():
${declaration}
% endfor

namespace {

using namespace fus::host;

constexpr long long MOST_ELEMENTS = ${host.most_elements()};
constexpr bool CAN_FAIL = ${str(host.needs_status).lower()};
constexpr int KERNEL_COUNT = ${len(launches)}, PART_COUNT = ${len(parts)}, SITE_COUNT = ${len(host.sites)};

// ${dialect.fields}
Kernel KERNELS[KERNEL_COUNT] = {
% for launch in launches:
    {${", ".join(map(str, host.fields(launch)))}},
% endfor
};

// Where an index can be out of range.
const char* const SITES[SITE_COUNT + 1] = {
% for site in host.sites:
    ${site},
% endfor
};
const char* const EMPTY_BATCH = ${host.empty_batch() or "nullptr"};

size_t workspace_offset(${"".join(f"[[maybe_unused]] long long {size}, " for size in host.sizes)}int part) {
${spans()}\
    const long long part_bytes[PART_COUNT + 1] = {
% for part in parts:
        ${part.bytes},  ${part.comment}
% endfor
    };
    return offset_bytes(part_bytes, part);
}

bool possible(${typed_sizes}) {
    return ${" && ".join(f"at_most(MOST_ELEMENTS, {{{lengths}}})" for lengths in host.extents())};
}

% for typed in [str, dialect.on_device] if dialect.buffer_type else [str]:
bool acceptable(
${arguments(typed)}\
    ${typed("const fus_status*")} status) {
    return possible(${sizes})
% for port in ports:
        && usable(${port.c_name}, ${host.bytes_of(port.value)}, ${port.value.dtype.real.bytes})
% endfor
        && usable(status, CAN_FAIL * sizeof(fus_status), alignof(fus_status));
}

% endfor
}  // namespace

int ${symbol}_launch(
${arguments(dialect.on_device)}\
    ${dialect.on_device("void*")} workspace,
    ${dialect.on_device("fus_status*")} status,
    ${dialect.stream_type} stream) {
    if (!acceptable(${everything})) return INVALID_ARGUMENT;
    if (!usable(workspace, ${symbol}_workspace_bytes(${sizes}), 16)) return INVALID_ARGUMENT;
    if (n == 0 && EMPTY_BATCH) return FUS_EMPTY_BATCH;
% if dialect.buffer_type:
    FUS_TRY(settle(&stream));
% endif
    if (status) FUS_TRY(clear(status, stream));
${spans()}\
% if parts:
    const auto part = [&](int number) {
        return inside(workspace, workspace_offset(${sizes}, number));
    };
% endif

% for step in host.steps():
    FUS_TRY(${step});
% endfor
    return 0;
}

size_t ${symbol}_workspace_bytes(${typed_sizes}) {
    return possible(${sizes}) ? workspace_offset(${sizes}, PART_COUNT) : 0;
}

bool ${symbol}_can_fail() { return CAN_FAIL; }

int ${symbol}_run(
${arguments(str)}\
    fus_status* status) {
    fus_status own_status;
    if (!status) status = &own_status;
    *status = {};
    if (!acceptable(${everything})) return INVALID_ARGUMENT;

    Mirror mirrors[] = {
% for port in ports:
        {${host.bytes_of(port.value)}, ${"nullptr, " + port.c_name if port.is_output else port.c_name + ", nullptr"}},
% endfor
        {(long long)${symbol}_workspace_bytes(${sizes}), nullptr, nullptr},
        {sizeof *status, nullptr, status},
    };
    const auto at = [&](int number) { return mirrors[number].device; };
    FUS_TRY(with_mirrors(mirrors, [&] {
        return ${symbol}_launch(${sizes}, ${"".join(f"at({i}), " for i in range(len(ports) + 2))}nullptr);
    }));
    return status->fault ? FUS_ELEMENT_FAILED : 0;
}

int ${symbol}_status_message(const fus_status* status, char* text, size_t capacity) {
    return status_message(status, SITES, SITE_COUNT, text, capacity);
}

const char* ${symbol}_error_message(int error) {
    return error == FUS_EMPTY_BATCH && EMPTY_BATCH ? EMPTY_BATCH : error_message(error);
}

int ${symbol}_kernel_count() { return KERNEL_COUNT; }

int ${symbol}_describe_kernel(int kernel, fus_kernel_info* info) {
    if (kernel < 0 || kernel >= KERNEL_COUNT || !info) return INVALID_ARGUMENT;
    return KERNELS[kernel].describe(info);
}
