#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace ringtrain {

/// The 64-bit XXH3 hash of some bytes. It detects accidents, not forgery.
uint64_t checksum(const void* data, size_t bytes);
inline uint64_t checksum(std::string_view text) { return checksum(text.data(), text.size()); }

/// Sixteen digits, as `xxhsum -H3` prints them.
std::string hexadecimal(uint64_t value);

/// The same hash, of bytes that come in pieces. Where the pieces end makes no difference.
class Checksum {
 public:
  Checksum();
  Checksum(Checksum&&) noexcept;
  Checksum& operator=(Checksum&&) noexcept;
  ~Checksum();

  Checksum& add(const void* data, size_t bytes);
  Checksum& add(std::string_view text) { return add(text.data(), text.size()); }

  uint64_t value() const;
  std::string text() const { return hexadecimal(value()); }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ringtrain
