#include "ringtrain/io/input_stream.h"

#include <utility>

#include "ringtrain/core/error.h"

namespace ringtrain {

InputStream::InputStream(const Path& path) : reader_(path), is_empty_(!reader_.next_entry()) {
  if (const auto format = reader_.archive_format()) {
    refuse(name(), " is an archive (", *format, "). Unpack it, and give the file that it holds.");
  }
}

size_t InputStream::read(std::span<uint8_t> buffer) {
  if (is_empty_) return 0;
  const size_t count = reader_.read(buffer);
  // libarchive's zip reader is no help here, because it also claims text that starts with "PK00".
  const std::string_view bytes(reinterpret_cast<const char*>(buffer.data()), count);
  if (std::exchange(is_at_start_, false) && bytes.starts_with("PK\3\4")) {
    refuse(name(),
           " is an archive (ZIP), as Office documents and NumPy's .npz files are. Unpack it, or "
           "save its text as plain text or its arrays as HDF5.");
  }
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
