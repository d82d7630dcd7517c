#include "ringtrain/io/checksum.h"

#include <xxhash.h>

#include <iomanip>

#include "ringtrain/core/error.h"

namespace ringtrain {

uint64_t checksum(const void* data, size_t bytes) { return XXH3_64bits(data, bytes); }

std::string hexadecimal(uint64_t value) {
  return concat(std::hex, std::setfill('0'), std::setw(16), value);
}

struct Checksum::State {
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash{XXH3_createState(), XXH3_freeState};
};

Checksum::Checksum() : state_(std::make_unique<State>()) {
  if (XXH3_64bits_reset(state_->hash.get()) != XXH_OK) throw std::bad_alloc();
}

Checksum::Checksum(Checksum&&) noexcept = default;
Checksum& Checksum::operator=(Checksum&&) noexcept = default;
Checksum::~Checksum() = default;

Checksum& Checksum::add(const void* data, size_t bytes) {
  XXH3_64bits_update(state_->hash.get(), data, bytes);
  return *this;
}

uint64_t Checksum::value() const { return XXH3_64bits_digest(state_->hash.get()); }

}  // namespace ringtrain
