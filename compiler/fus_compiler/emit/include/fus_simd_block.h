// How a thread's block of elements comes from the caller's arrays, and goes back.
//
// Those hold one element after another. Across the batch, a block first transposes its elements
// into a tile, which holds a vector for each scalar; results leave the same way. Meanwhile each
// array's `Flow` is advanced in small steps, so that memory and arithmetic are busy together.
#ifndef FUS_SIMD_BLOCK_H
#define FUS_SIMD_BLOCK_H

#include <stdint.h>

#include "fus_simd_memory.h"
#include "fus_stretch.h"

namespace fus::simd {
namespace {

constexpr int LINE_BYTES = 64;
constexpr int PREFETCH_DISTANCE_BYTES = 4 << 10;
constexpr int MOST_STREAMED_BLOCK_BYTES = 32 << 10;
constexpr int IN_L1 = 3, IN_L2 = 2;

// For writing, unless T is const. It never faults, so it may pass an array's end.
template <class T, int Level> FUS_SIMD void prefetch(uintptr_t address, long long bytes) {
    // One instruction with a steady stride also trains the hardware's prefetcher.
#pragma GCC unroll 1
    for (long long done = 0; done < bytes; done += LINE_BYTES) {
        __builtin_prefetch((const void*)(address + done), !std::is_const_v<T>, Level);
    }
}

template <class V, int... Lane> FUS_SIMD V lane_numbers(Sequence<Lane...>) { return V{Lane...}; }
template <class V> FUS_SIMD V lane_numbers() { return lane_numbers<V>(Range<lanes_of<V>>{}); }

// As `shuffle`, from the lanes of two vectors.
template <class V> FUS_SIMD V shuffle_two(V low, V high, Bits<V> lanes) {
#ifdef __clang__
    return lanes < lanes_of<V> ? shuffle(low, lanes % lanes_of<V>) : shuffle(high, lanes % lanes_of<V>);
#else
    return __builtin_shuffle(low, high, lanes);
#endif
}

// What `x` is so many lanes before. The first lanes get rubbish.
template <class V> FUS_SIMD V earlier(V x, int distance) {
    if constexpr (is_wide<V>) {
        const auto low = half<0>(x), high = half<1>(x);
        constexpr int count = lanes_of<V> / 2;
        const auto from = lane_numbers<Bits<Half<V>>>() - distance;
        return join(shuffle(low, from & (count - 1)), shuffle_two(low, high, from + count));
    } else {
        return shuffle(x, (lane_numbers<Like<int, V>>() - distance) & (lanes_of<V> - 1));
    }
}

// Width neighbouring scalars of a table for each lane. A lane that is masked off reads the first
// row, which exists since another lane has found one.
template <int Width, class T, class Indices>
FUS_SIMD auto look_up(const T* table, Indices indices, MaskFor<Indices> mask) {
    constexpr int lanes = lanes_of<Indices>;
    indices = where(mask, indices, Indices{});
    const T* rows = table + indices[0];
    T copied[lanes * Width];
    // Neighbouring elements often want neighbouring rows, as pixels do.
    if (any(not_equal(indices, indices[0] + lane_numbers<Indices>() * Width))) {
#pragma GCC unroll 16
        for (int lane = 0; lane < lanes; ++lane) {
            __builtin_memcpy(copied + lane * Width, table + indices[lane], sizeof(T) * Width);
        }
        rows = copied;
    }
    Vectors<Vector<T, lanes>, Width> found;
    transpose_elements<Width>(rows, found.at);
    return found;
}

// Keeps a product out of an FMA, so that any kernel gets the same bits from the sum that follows.
template <class V> FUS_SIMD V rounded(V x) {
    if constexpr (is_wide<V>) {
        return join(rounded(half<0>(x)), rounded(half<1>(x)));
    } else {
#if defined(__x86_64__)
        if constexpr (sizeof(V) != 8 || std::is_arithmetic_v<V>) asm("" : "+v"(x));
        else asm("" : "+m"(x));
#elif defined(__aarch64__)
        asm("" : "+w"(x));
#else
        asm("" : "+m"(x));
#endif
        return x;
    }
}

// The elements that a thread works on at a time: one for each lane, or just one.
template <int Elements> struct Block {
    const Stretch& stretch;
    const long long first;

    template <class T, long long OffsetBytes> FUS_SIMD auto* tile() const {
        using Entry = Either<Elements == 1, T, Vector<T, Elements>>;
        return reinterpret_cast<Entry*>(stretch.scratch + OffsetBytes * Elements);
    }

    FUS_SIMD int count() const { return fus::minimum<long long>(stretch.end - first, Elements); }

    // Lanes past the batch's end repeat its last element, here as in the tiles.
    FUS_SIMD auto element_numbers() const {
        if constexpr (Elements == 1) {
            return first;
        } else {
            const auto places = lane_numbers<Vector<int, Elements>>();
            const auto real = places < count() ? places : count() - 1;
            return first + convert<Vector<long long, Elements>>(real);
        }
    }

    // Moves a stretch of each element's series, and prefetches the stretch after it.
    template <long long Size, class T, class V>
    FUS_SIMD void move_window(T* array, int start, int scalars, V* tile) const {
        T* const rows = array + first * Size + start;
        if (count() == Elements && scalars >= Elements)
            transpose_squares<1>(rows, Size, scalars, tile);
        else transpose_scalars(rows, Size, count(), scalars, tile);
        for (int row = 0; row < count(); ++row) {
            prefetch<T, IN_L1>(uintptr_t(rows + row * Size + scalars), scalars * sizeof(T));
        }
    }

    template <class M> void report(Status* status, int site, M failed) const {
        for (int lane = 0; lane < lanes_of<M>; ++lane) {
            if (failed[lane]) return fus::report(status, site, first + (Elements > 1 ? lane : 0));
        }
    }
};

// An array whose elements have Size scalars, and is prefetched some way before the block.
template <class T, int Size, int Elements> class Flow {
  public:
    struct Buffer {};

    FUS_SIMD Flow(T* array, const Stretch&, Buffer&) : Flow(array) {}

    FUS_SIMD void begin(const Block<Elements>& block) {
        ahead_ = uintptr_t(rows(block)) + fus::maximum<long long>(BYTES, PREFETCH_DISTANCE_BYTES);
    }

    // By this many scalars of each element.
    template <int Scalars> FUS_SIMD void advance() {
        prefetch<T, (BYTES > PREFETCH_DISTANCE_BYTES ? IN_L2 : IN_L1)>(ahead_, bytes(Scalars));
        ahead_ += bytes(Scalars);
    }

    template <class V> FUS_SIMD void stage(const Block<Elements>& block, V* tile) {
        if (block.count() == Elements) transpose_elements<Size>(rows(block), tile);
        else transpose_scalars(rows(block), Size, block.count(), Size, tile);
    }

  protected:
    FUS_SIMD explicit Flow(T* array) : array_(array) {}

    static constexpr long long bytes(long long scalars) { return scalars * sizeof(T) * Elements; }
    static constexpr long long BYTES = bytes(Size);

    FUS_SIMD T* rows(const Block<Elements>& block) const { return array_ + block.first * Size; }

  private:
    T* const array_;
    uintptr_t ahead_;
};

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)

// An output that, in a batch too large for the cache, is written without first being read.
//
// Such stores must be whole aligned vectors. So a block's results wait in a buffer, behind the
// last bytes of the block before, and drain from it while the next block computes.
template <class T, int Size, int Elements> class StreamedFlow : Flow<T, Size, Elements> {
    using Base = Flow<T, Size, Elements>;
    using Bytes = Vector<char, FUS_VECTOR_BYTES>;
    static constexpr int STEP = FUS_VECTOR_BYTES;

  public:
    // Apart from the flow, whose other members can then live in registers.
    struct Buffer {
        alignas(STEP) char bytes[STEP + Base::BYTES];
    };
    using Base::begin;

    FUS_SIMD StreamedFlow(T* array, const Stretch& stretch, Buffer& buffer)
        : Base(array), streams_(stretch.bypasses_cache), results_(buffer.bytes + STEP) {}

    FUS_SIMD ~StreamedFlow() {
        if (!to_) return;
        drain();
        __builtin_memcpy(to_, from_, results_ + Base::BYTES - from_);
        asm volatile("sfence" ::: "memory");
    }

    template <int Scalars> FUS_SIMD void advance() {
        constexpr int vectors = (Base::bytes(Scalars) + STEP - 1) / STEP;
        if (!streams_) return Base::template advance<Scalars>();
        if (waiting_ < vectors) return;
#pragma GCC unroll 8
        for (int done = 0; done < vectors; ++done) send();
    }

    template <class V> FUS_SIMD void stage(const Block<Elements>& block, V* tile) {
        const bool is_whole = block.count() == Elements;
        if (!is_whole) return transpose_scalars(Base::rows(block), Size, block.count(), Size, tile);
        if (streams_) {
            drain();
            __builtin_memcpy(results_ - STEP, results_ + Base::BYTES - STEP, STEP);
        }
        transpose_elements<Size>(streams_ ? (T*)results_ : Base::rows(block), tile);
        if (!streams_) return;

        char* const start = (char*)Base::rows(block);
        const int carried = uintptr_t(start) % STEP, skipped = to_ ? 0 : STEP;
        if (skipped) __builtin_memcpy(start, results_, STEP - carried);
        to_ = start + (skipped - carried);
        from_ = results_ + (skipped - carried);
        waiting_ = (Base::BYTES - skipped) / STEP;
    }

  private:
    FUS_SIMD void send() {
        const Bytes x = load<STEP>(from_);
#ifdef __AVX__
        asm("vmovntps %1, %0" : "=m"(*(Bytes*)to_) : "v"(x));
#else
        asm("movntps %1, %0" : "=m"(*(Bytes*)to_) : "x"(x));
#endif
        to_ += STEP, from_ += STEP, --waiting_;
    }

    FUS_SIMD void drain() {
        while (waiting_ > 0) send();
    }

    const bool streams_;
    char* const results_;
    char *to_ = nullptr, *from_ = nullptr;
    int waiting_ = 0;  // vectors
};

template <class T, int Size, int Elements, long long Bytes = Size * sizeof(T) * Elements>
using FlowFor = Either<!std::is_const_v<T> && (Elements > 1) && Bytes % FUS_VECTOR_BYTES == 0 &&
                           Bytes <= MOST_STREAMED_BLOCK_BYTES,
                       StreamedFlow<T, Size, Elements>, Flow<T, Size, Elements>>;
#else
template <class T, int Size, int Elements> using FlowFor = Flow<T, Size, Elements>;
#endif

}  // namespace
}  // namespace fus::simd

// Declares flow_ARRAY for a kernel's parameter.
#define FUS_FLOW(array, Size, Elements)                                             \
    using Flow_##array =                                                            \
        fus::simd::FlowFor<std::remove_pointer_t<decltype(array)>, Size, Elements>; \
    Flow_##array::Buffer buffer_##array;                                            \
    Flow_##array flow_##array(array, stretch, buffer_##array)

// For a kernel that combines the elements of a vector.
#define FUS_NAME_PLACES(Lanes, Elements)                             \
    constexpr int GROUP_DOUBLINGS = __builtin_ctz(Elements);         \
    const auto place = fus::simd::lane_numbers<fus::simd::Vector<int, Lanes>>()

// Where lanes turn out to be neighbours, their mask or index goes unused.
#pragma GCC diagnostic ignored "-Wunused-variable"

// What a kernel's body refers to. An index that lanes step through is held as lane 0's.
#define FUS_NAME_VECTORS(Lanes)                                \
    using Mask [[maybe_unused]] = fus::simd::Mask<Lanes>;      \
    FUS_NAME_VECTOR(Ints, int, Lanes);                         \
    FUS_NAME_VECTOR(Longs, long long, Lanes);                  \
    FUS_NAME_VECTOR(UnsignedInts, unsigned, Lanes);            \
    FUS_NAME_VECTOR(UnsignedLongs, unsigned long long, Lanes); \
    FUS_NAME_VECTOR(Floats, float, Lanes);                     \
    FUS_NAME_VECTOR(Doubles, double, Lanes);                   \
    FUS_NAME_VECTOR(Bytes, unsigned char, Lanes);              \
    FUS_NAME_VECTOR(Shorts, unsigned short, Lanes);            \
    constexpr bool active = true;                              \
    constexpr int lane = 0
#define FUS_NAME_VECTOR(Name, T, Lanes) using Name [[maybe_unused]] = fus::simd::Vector<T, Lanes>

#endif
