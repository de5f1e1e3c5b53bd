<%def name="arrays()">\
% for port in ports:
    ${port.c_type} ${port.c_name},
% endfor
</%def>\
<%def name="usable()">\
% for port in ports:
        && usable(${port.c_name}, ${bytes_of(port.value)}, ${port.value.dtype.bytes})
% endfor
</%def>\
#include "${header}"

#include "${dialect.header}"

% for launch, parameters in launches:
extern "C" void ${launch.kernel.name}(${"".join(p.c_type + ", " for p in parameters)}${dialect.batch_type});
% endfor

namespace {

using namespace fus::host;

constexpr long long MOST_ELEMENTS = ${most_elements};
constexpr bool CAN_FAIL = ${str(can_fail).lower()};
constexpr int KERNEL_COUNT = ${len(launches)}, PART_COUNT = ${len(parts)}, SITE_COUNT = ${len(sites)};

// ${dialect.fields}
Kernel KERNELS[KERNEL_COUNT] = {
% for launch, _ in launches:
    {"${launch.kernel.name}", ${", ".join(map(str, fields(launch)))}},
% endfor
};

// Where an index can be out of range.
const char* const SITES[SITE_COUNT + 1] = {
% for site in sites:
    ${site},
% endfor
};

size_t workspace_offset([[maybe_unused]] long long n, int part) {
    const long long part_bytes[PART_COUNT + 1] = {
% for part in parts:
        ${part.bytes},  ${part.comment}
% endfor
    };
    return offset_bytes(part_bytes, part);
}

bool acceptable(
    long long n,
${arrays()}\
    const fus_status* status) {
    return 0 <= n && n <= MOST_ELEMENTS
${usable()}\
        && usable(status, CAN_FAIL, alignof(fus_status));
}

}  // namespace

int ${symbol}_launch(
    long long n,
${arrays()}\
    void* workspace,
    fus_status* status,
    CUstream_st* stream) {
    if (!acceptable(n, ${"".join(port.c_name + ", " for port in ports)}status)) return INVALID_ARGUMENT;
    if (!usable(workspace, ${symbol}_workspace_bytes(n), 16)) return INVALID_ARGUMENT;
    if (status) FUS_TRY(clear(status, stream));
% if parts:
    const auto part = [&](int number) {
        return Address{static_cast<char*>(workspace) + workspace_offset(n, number)};
    };
% endif

% for launch, parameters in launches:
    FUS_TRY(launch(KERNELS[${loop.index}], ${count_for(launch)}, stream, ${launch.kernel.name},
                   ${", ".join(p.argument for p in parameters)}));
% endfor
    return 0;
}

size_t ${symbol}_workspace_bytes(long long n) {
    return 0 <= n && n <= MOST_ELEMENTS ? workspace_offset(n, PART_COUNT) : 0;
}

bool ${symbol}_can_fail() { return CAN_FAIL; }

int ${symbol}_run(
    long long n,
${arrays()}\
    fus_status* status) {
    fus_status own_status;
    if (!status) status = &own_status;
    *status = {};
    if (!acceptable(n, ${"".join(port.c_name + ", " for port in ports)}status)) return INVALID_ARGUMENT;

    Mirror mirrors[] = {
% for port in ports:
        {${bytes_of(port.value)}, ${"nullptr, " + port.c_name if port.is_output else port.c_name + ", nullptr"}},
% endfor
        {(long long)${symbol}_workspace_bytes(n), nullptr, nullptr},
        {sizeof *status, nullptr, status},
    };
    const auto at = [&](int number) { return mirrors[number].device; };
    FUS_TRY(with_mirrors(mirrors, [&] {
        return ${symbol}_launch(n, ${"".join(f"at({i}), " for i in range(len(ports) + 2))}nullptr);
    }));
    return status->fault ? FUS_ELEMENT_FAILED : 0;
}

int ${symbol}_status_message(const fus_status* status, char* text, size_t capacity) {
    return status_message(status, SITES, SITE_COUNT, text, capacity);
}

const char* ${symbol}_error_message(int error) { return error_message(error); }

int ${symbol}_kernel_count() { return KERNEL_COUNT; }

int ${symbol}_describe_kernel(int kernel, fus_kernel_info* info) {
    if (kernel < 0 || kernel >= KERNEL_COUNT || !info) return INVALID_ARGUMENT;
    return KERNELS[kernel].describe(info);
}
