#include "ringtrain/io/event_reader.h"

#include <cstring>
#include <fstream>
#include <map>
#include <optional>

#include "ringtrain/io/event_file.h"

namespace ringtrain {
namespace {

template <class Number>
std::optional<Number> number_in(std::string_view bytes) {
  if (bytes.size() != sizeof(Number)) return std::nullopt;
  Number number;
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

uint64_t take_varint(std::string_view& bytes) {
  uint64_t number = 0;
  for (int shift = 0; !bytes.empty() && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    number |= uint64_t{byte & 127U} << shift;
    if (byte < 128) break;
  }
  return number;
}

/// A protobuf message's fields, each as the bytes of its value.
class Message {
 public:
  explicit Message(std::string_view bytes) {
    while (!bytes.empty()) {
      const uint64_t key = take_varint(bytes);
      const uint64_t wire_type = key & 7;
      std::string_view rest = bytes;
      size_t length = wire_type == 1 ? 8 : 4;
      if (wire_type == 2) length = take_varint(bytes);
      if (wire_type == 0) {
        take_varint(rest);
        length = bytes.size() - rest.size();
      }
      if (length > bytes.size()) return;
      fields_[key >> 3].push_back(bytes.substr(0, length));
      bytes.remove_prefix(length);
    }
  }

  std::vector<std::string_view> all(uint64_t field) const {
    return fields_.contains(field) ? fields_.at(field) : std::vector<std::string_view>();
  }
  std::string_view bytes(uint64_t field) const {
    return fields_.contains(field) ? fields_.at(field).back() : "";
  }
  int64_t integer(uint64_t field) const {
    std::string_view value = bytes(field);
    return static_cast<int64_t>(take_varint(value));
  }

 private:
  std::map<uint64_t, std::vector<std::string_view>> fields_;
};

// The numbers of fields are those of TensorFlow's event.proto, summary.proto and tensor.proto.
std::optional<double> scalar_in(const Message& value) {
  if (const auto simple = number_in<float>(value.bytes(2))) return simple;
  const Message tensor(value.bytes(8));
  const std::string_view content = tensor.bytes(4);
  if (tensor.integer(1) == 1) return number_in<float>(content.empty() ? tensor.bytes(5) : content);
  if (tensor.integer(1) == 2) return number_in<double>(content.empty() ? tensor.bytes(6) : content);
  return std::nullopt;
}

}  // namespace

void read_events(const Path& path, const ScalarVisitor& visit) {
  // Longer records are graphs and images.
  constexpr uint64_t longest_with_scalars = 1 << 20;
  std::ifstream file(path, std::ios::binary);
  const auto read_checked = [&](std::string& bytes, size_t count) {
    bytes.resize(count + sizeof(uint32_t));
    if (!file.read(bytes.data(), std::ssize(bytes))) return false;
    const auto crc = number_in<uint32_t>(std::string_view(bytes).substr(count));
    bytes.resize(count);
    return crc == masked_crc(bytes);
  };
  for (std::string bytes; read_checked(bytes, sizeof(uint64_t));) {
    const uint64_t length = *number_in<uint64_t>(bytes);
    if (length > longest_with_scalars) {
      file.ignore(static_cast<std::streamsize>(length + sizeof(uint32_t)));
      continue;
    }
    if (!read_checked(bytes, length)) return;
    const Message event(bytes);
    for (const std::string_view one : Message(event.bytes(5)).all(1)) {
      const Message value(one);
      if (const auto scalar = scalar_in(value))
        visit(std::string(value.bytes(1)), event.integer(2), *scalar);
    }
  }
}

}  // namespace ringtrain
