#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "ringtrain/core/error.h"
#include "ringtrain/core/files.h"
#include "ringtrain/core/random.h"

/// Makes the bytes of input files, good and bad.
namespace ringtrain {

/// Unlike write_file, does not wait for the disk.
inline Path save(const Path& path, std::string_view bytes) {
  create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

inline std::string gzipped(std::string bytes) {
  z_stream stream{};
  constexpr int gzip_window = 15 + 16;
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const int status = deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  require(status == Z_STREAM_END, "cannot compress");
  return packed;
}

inline std::string with_wrong_checksum(std::string gzip) {
  constexpr size_t trailer_bytes = 8;
  gzip[gzip.size() - trailer_bytes] ^= 1;
  return gzip;
}

/// A small archive of these files. `format` and `filter` are libarchive's constants.
inline std::string packed(int format, int filter, const std::map<std::string, std::string>& files) {
  std::string bytes(1 << 16, '\0');
  size_t size = 0;
  archive* writer = archive_write_new();
  archive_write_set_format(writer, format);
  archive_write_add_filter(writer, filter);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &size);
  for (const auto& [name, content] : files) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(content));
    archive_write_header(writer, entry);
    archive_write_data(writer, content.data(), content.size());
    archive_entry_free(entry);
  }
  require(archive_write_free(writer) == ARCHIVE_OK && size > 0, "cannot pack the files");
  return bytes.substr(0, size);
}

inline std::string idx_file(const std::vector<uint32_t>& sizes, const std::string& values) {
  std::string bytes{0, 0, 8, static_cast<char>(sizes.size())};
  for (const uint32_t size : sizes) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(size >> shift);
  }
  return bytes + values;
}

/// With a few bytes flipped, added, removed or repeated.
inline std::string mutated(std::string bytes, RandomStream& random) {
  for (uint64_t left = 1 + random.below(3); left > 0 && !bytes.empty(); --left) {
    const size_t at = random.below(bytes.size());
    switch (random.below(5)) {
      case 0:
        bytes.insert(at, 1, static_cast<char>(random.bits()));
        break;
      case 1:
        bytes.erase(at, 1 + random.below(8));
        break;
      case 2:
        bytes.insert(at, bytes.substr(random.below(bytes.size()), 4));
        break;
      default:
        bytes[at] = static_cast<char>(bytes[at] ^ 1 << random.below(8));
    }
  }
  return bytes;
}

}  // namespace ringtrain
