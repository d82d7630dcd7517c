#include "ringtrain/io/event_file.h"

#include <algorithm>
#include <bit>
#include <chrono>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/text.h"

namespace ringtrain {
namespace {

constexpr std::string_view prefix = "events.out.tfevents.";

template <class Number>
std::string bytes_of(Number number) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

// Protobuf's fields, by wire type.
std::string field(int number, int64_t value) { return varint(number << 3) + varint(value); }
std::string field(int number, double value) { return varint(number << 3 | 1) + bytes_of(value); }
std::string field(int number, float value) { return varint(number << 3 | 5) + bytes_of(value); }
std::string field(int number, const std::string& value) {
  return varint(number << 3 | 2) + varint(value.size()) + value;
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string event(int64_t step, const std::string& content) {
  const std::string message = field(1, seconds_since_1970()) + field(2, step) + content;
  const std::string length = bytes_of<uint64_t>(message.size());
  return length + bytes_of(masked_crc(length)) + message + bytes_of(masked_crc(message));
}

// Readers take files in the order of their names, whatever the hosts' clocks say.
Path next_name_in(const Path& folder) {
  auto time = static_cast<int64_t>(seconds_since_1970());
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix) || name.size() == prefix.size()) continue;
    time = std::max(time, parse_integer(split(name, '.')[3]).value_or(0) + 1);
  }
  return folder / concat(prefix, time, '.', host_name());
}

}  // namespace

uint32_t masked_crc(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82F63B78;
  }
  return std::rotr(~crc, 15) + 0xA282EAD8;
}

void EventFile::add(int64_t step, const Scalars& scalars) {
  constexpr int file_version = 3;
  constexpr int summary = 5;
  constexpr int session_log = 7;
  constexpr int64_t session_start = 1;
  if (!file_) {
    file_.emplace(next_name_in(folder_));
    file_->add(event(0, field(file_version, std::string("brain.Event:2"))));
    file_->add(event(std::min(first_step_, step), field(session_log, field(1, session_start))));
  }
  std::string values;
  for (const auto& [tag, value] : scalars)
    values += field(1, field(1, tag) + field(2, static_cast<float>(value)));
  file_->add(event(step, field(summary, values)));
}

void EventFile::flush() {
  if (!file_) return;
  std::error_code error;
  if (create_directory(folder_, error); error) fail_to_write(folder_.string(), error.message());
  file_->flush();
}

}  // namespace ringtrain
