#include "ringtrain/io/input_stream.h"

#include "ringtrain/core/error.h"

namespace ringtrain {

InputStream::InputStream(const Path& path) : reader_(path), is_empty_(!reader_.next_entry()) {
  if (const auto format = reader_.archive_format()) {
    refuse(name(), " is an archive or an Office document (", *format,
           "). Unpack it, or save it as plain text, and give that file.");
  }
}

size_t InputStream::read(std::span<uint8_t> buffer) {
  if (is_empty_) return 0;
  const size_t count = reader_.read(buffer);
  checksum_.add(buffer.data(), count);
  return count;
}

uint64_t content_checksum(const Path& path) {
  InputStream stream(path);
  std::vector<uint8_t> buffer(1 << 18);
  while (stream.read(buffer) > 0) {
  }
  return stream.checksum();
}

}  // namespace ringtrain
