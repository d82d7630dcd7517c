#include "ringtrain/core/random.h"

#include <cmath>
#include <numbers>

namespace ringtrain {
namespace {

uint32_t low(uint64_t value) { return static_cast<uint32_t>(value); }
uint32_t high(uint64_t value) { return static_cast<uint32_t>(value >> 32); }
uint64_t paired(uint32_t low_word, uint32_t high_word) {
  return uint64_t{high_word} << 32 | low_word;
}

}  // namespace

std::array<uint32_t, 4> philox(uint64_t key, uint64_t counter_low, uint64_t counter_high) {
  std::array words{low(counter_low), high(counter_low), low(counter_high), high(counter_high)};
  uint32_t first_key = low(key);
  uint32_t second_key = high(key);
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * words[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * words[2];
    words = {high(second) ^ words[1] ^ first_key, low(second), high(first) ^ words[3] ^ second_key,
             low(first)};
    first_key += 0x9E3779B9;
    second_key += 0xBB67AE85;
  }
  return words;
}

uint64_t derive_key(uint64_t seed, std::string_view purpose) {
  uint64_t key = seed;
  for (const char letter : purpose) {
    const auto words = philox(key, static_cast<unsigned char>(letter), purpose.size());
    key = paired(words[0], words[1]);
  }
  return key;
}

uint32_t RandomStream::bits() {
  if (drawn_ % block_.size() == 0) block_ = philox(key_, drawn_ / block_.size(), stream_);
  return block_[drawn_++ % block_.size()];
}

void RandomStream::skip(uint64_t draws) {
  drawn_ += draws;
  block_ = philox(key_, drawn_ / block_.size(), stream_);
}

uint64_t RandomStream::below(uint64_t bound) {
  const uint32_t low_word = bits();
  return paired(low_word, bits()) % bound;  // The bias, bound / 2^64, is far below notice.
}

double RandomStream::uniform() { return (bits() + 0.5) * 0x1p-32; }

double RandomStream::normal() {
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

}  // namespace ringtrain
