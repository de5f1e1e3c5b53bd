// Device memory between guard bands, filled and verified a period at a time.
#ifndef FUS_CHECK_BUFFER_H
#define FUS_CHECK_BUFFER_H

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "fus_machine.h"

namespace fus::check {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t GUARD_BYTES = 0;  // The sanitizer has its own, which catch reads too.
#else
constexpr size_t GUARD_BYTES = 64 << 10;
#endif
constexpr size_t DOWNLOAD_BYTES = 32 << 20;

using Bytes = std::vector<unsigned char>;

[[noreturn]] void stop(int exit_status, const std::string& message) {
    fprintf(stderr, "%s\n", message.c_str());
    exit(exit_status);
}

void must(int error) {
    if (error) stop(1, std::string("error: ") + host::error_message(error));
}

class Buffer {
  public:
    // Each buffer has its own guard byte, so that one guard copied over another still shows.
    Buffer(std::string name, size_t bytes, size_t misalignment_bytes, size_t number)
        : name(name),
          bytes(bytes),
          before_(GUARD_BYTES + misalignment_bytes),
          guard_(0xA0 + number % 32) {
        must(machine::allocate(&allocation_, before_ + bytes + GUARD_BYTES));
        must(machine::fill(allocation_, guard_, before_ + bytes + GUARD_BYTES));
    }
    Buffer(const Buffer&) = delete;
    ~Buffer() { must(machine::release(allocation_)); }

    char* data() const { return static_cast<char*>(allocation_) + before_; }
    void fill(int byte) { must(machine::fill(data(), byte, bytes)); }

    void fill_with_repeats(const Bytes& period) {
        must(machine::upload(data(), period.data(), period.size()));
        for (size_t done = period.size(); done < bytes; done *= 2) {
            must(machine::copy(data() + done, data(), std::min(done, bytes - done)));
        }
    }

    Bytes download(ptrdiff_t offset, size_t count) const {
        Bytes copy(count);
        if (count) must(machine::download(copy.data(), data() + offset, count));
        return copy;
    }

    bool guards_intact() const {
        return download(-before_, before_) == Bytes(before_, guard_) &&
               download(bytes, GUARD_BYTES) == Bytes(GUARD_BYTES, guard_);
    }

    // The offset of the first byte that does not repeat the period, or `bytes`.
    size_t end_of_repeats(const Bytes& period) const {
        Bytes periods = period;
        while (!period.empty() && periods.size() < std::min(DOWNLOAD_BYTES, bytes)) {
            periods.insert(periods.end(), period.begin(), period.end());
        }
        for (size_t done = period.size(); done < bytes; done += periods.size()) {
            const Bytes part = download(done, std::min(periods.size(), bytes - done));
            if (memcmp(part.data(), periods.data(), part.size()) == 0) continue;
            return done +
                   (std::mismatch(part.begin(), part.end(), periods.begin()).first - part.begin());
        }
        return bytes;
    }

    const std::string name;
    const size_t bytes;

  private:
    void* allocation_;
    const size_t before_;
    const unsigned char guard_;
};

}  // namespace
}  // namespace fus::check

#endif
