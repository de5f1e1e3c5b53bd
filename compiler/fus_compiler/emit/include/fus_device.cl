// How a work-group reaches its elements in OpenCL C 1.2: tiles, staging, exchange and faults.
//
// The work-group copies its contiguous slice of an array to a tile in local memory, with
// neighbouring threads on neighbouring vectors, and results leave the same way. The host sees to it
// that every array is aligned to 16 bytes. The macros use the names of a kernel's frame: THREADS,
// ELEMENTS, LANES, thread, and count, which is less than ELEMENTS only at the batch's end.

#include "fus_math.cl"

#define FUS_COUNT(first, n) (int)min(n - first, (long)ELEMENTS)

// ---- Tiles

// The elements of one value, padded so that lanes meet in no bank. A uniform has stride 0.
#define FUS_TILE(tile, T, rows, columns, pitch, stride, offset)     \
    enum {                                                          \
        fus_size_##tile = rows * columns,                           \
        fus_columns_##tile = columns,                               \
        fus_is_uniform_##tile = stride == 0,                        \
        fus_row_gap_##tile = pitch - columns,                       \
        fus_element_gap_##tile = stride ? stride - rows * pitch : 0 \
    };                                                              \
    local T* const tile = (local T*)((local uchar*)tiles + offset)

#define FUS_SCALARS(tile, elements) ((uint)fus_size_##tile * (fus_is_uniform_##tile ? 1 : elements))

// Scalar i of the work-group's elements: in the tile, and in an array that has `stride` for each.
#define FUS_IN_TILE(tile, i)                                   \
    (tile + (i + i / fus_columns_##tile * fus_row_gap_##tile + \
             i / fus_size_##tile * fus_element_gap_##tile))
#define FUS_IN_ARRAY(tile, i, slice, stride) \
    (slice + i + i / fus_size_##tile * (size_t)(stride - fus_size_##tile))

// ---- Staging

// For a full work-group. Runs `move` in each of these turns in which this thread has a Piece, from
// scalar i on, among the first `scalars` of an element.
#define FUS_EACH_PIECE(tile, Piece, scalars, from, to, move)                                    \
    _Pragma("unroll") for (uint turn = from; turn < to; ++turn) {                               \
        const uint width = sizeof(Piece) / sizeof *tile, i = (thread + turn * THREADS) * width; \
        if (i < FUS_SCALARS(tile, ELEMENTS) && i % fus_size_##tile < scalars) move;             \
    }

// Loads and stores stand apart, so that all the loads are in flight before the first store waits.
// Left undefined, a piece that is not loaded would be kept in registers all round a loop.
#define FUS_FETCH(held, tile, Piece, slice, stride, scalars, from, to) \
    Piece held[to - from] = {0};                                       \
    FUS_EACH_PIECE(tile, Piece, scalars, from, to,                     \
                   held[turn - from] = *(global const Piece*)FUS_IN_ARRAY(tile, i, slice, stride))

#define FUS_PLACE(held, tile, Piece, scalars, from, to) \
    FUS_EACH_PIECE(tile, Piece, scalars, from, to,      \
                   *(local Piece*)FUS_IN_TILE(tile, i) = held[turn - from])

#define FUS_SEND(tile, Piece, slice, stride, scalars, turns)              \
    FUS_EACH_PIECE(tile, Piece, scalars, 0, turns,                        \
                   *(global Piece*)FUS_IN_ARRAY(tile, i, slice, stride) = \
                       *(local Piece*)FUS_IN_TILE(tile, i))

// The same for the work-group at the batch's end, scalar by scalar. A test of `count` before each
// piece above would cost up to a quarter of a kernel's time.
#define FUS_EACH_SCALAR(tile, scalars, move)                                                \
    _Pragma("unroll 1") for (uint i = thread; i < FUS_SCALARS(tile, count); i += THREADS) { \
        if (i % fus_size_##tile < scalars) move;                                            \
    }
#define FUS_FETCH_SCALARS(tile, slice, stride, scalars) \
    FUS_EACH_SCALAR(tile, scalars, *FUS_IN_TILE(tile, i) = *FUS_IN_ARRAY(tile, i, slice, stride))
#define FUS_SEND_SCALARS(tile, slice, stride, scalars) \
    FUS_EACH_SCALAR(tile, scalars, *FUS_IN_ARRAY(tile, i, slice, stride) = *FUS_IN_TILE(tile, i))

// ---- Threads together

// The thread that is this lane of the same element; an element of more lanes has a run of each 32.
#define FUS_RUN (LANES < 32 ? LANES : 32)
#define FUS_LANE(lane) (thread / FUS_RUN * FUS_RUN + (uint)(lane) % FUS_RUN)

// The elements of a run of 32 threads are a group. This is the thread that is the same lane of the
// group's element at this place, or this many places back.
#define GROUP (32 / FUS_RUN)
#define FUS_AT(place) (thread / 32 * 32 + ((place) * LANES + thread % LANES) % 32)
#define FUS_BACK(places) (thread / 32 * 32 + (thread - (places) * LANES) % 32)

FUS_FUNCTION bool fus_any(bool mine, volatile local int* votes) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) *votes = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (mine) atomic_or(votes, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    return *votes;
}

// ---- Run-time faults

// Atomics have only 32 bits, so each site keeps the complement of its own lowest element, and
// fus_conclude then picks the lowest of those for the status record.
FUS_FUNCTION void fus_report(global uint* faults, int site, long element) {
    atomic_max(faults + site, ~(uint)element);
}

#ifdef FUS_CAN_FAIL
kernel void fus_conclude(global const uint* faults, ulong faults_at, global ulong* status,
                         ulong status_at, long sites, long site_bits) {
    faults += faults_at / sizeof *faults;
    ulong fault = 0;
    for (long site = 0; site < sites; ++site) {
        if (faults[site]) fault = max(fault, ~((ulong)~faults[site] << site_bits | site));
    }
    status[status_at / sizeof *status] = fault;
}
#endif
