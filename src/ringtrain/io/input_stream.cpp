#include "ringtrain/io/input_stream.h"

#include <zlib.h>

#include <array>
#include <utility>
#include <vector>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

using namespace std::string_view_literals;

constexpr size_t buffer_bytes = 1 << 18;

struct Signature {
  size_t offset;
  std::string_view bytes;
  const char* kind;
};

constexpr std::array archives{
    Signature{0, "PK\3\4", "a zip archive or an Office document"},
    Signature{0, "\3757zXZ", "compressed with xz"},
    Signature{4, "1AY&SY", "compressed with bzip2"},
    Signature{0, "\x28\xB5\x2F\xFD", "compressed with zstd"},
    Signature{0, "\x1F\x8B", "compressed with gzip twice"},
    Signature{257, "ustar\0"sv, "a tar archive"},
    Signature{257, "ustar  \0"sv, "a tar archive"},
};

}  // namespace

InputStream::InputStream(const Path& path)
    : name_(path.string()), file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) refuse("cannot read ", name_, ": ", system_reason(), ".");
  if (is_directory(path)) refuse(name_, " is a folder; a file is needed.");
  gzbuffer(file_.get(), buffer_bytes);
}

size_t InputStream::read(std::span<uint8_t> buffer) {
  const size_t count = gzfread(buffer.data(), 1, buffer.size(), file_.get());
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_BUF_ERROR) refuse_as_cut_short();
  if (status == Z_ERRNO) refuse("cannot read ", name_, ": ", system_reason(), ".");
  if (status != Z_OK) {
    refuse(name_, " is a damaged gzip file. Delete it, and download or copy it again.");
  }
  if (std::exchange(at_start_, false)) refuse_archives(buffer.first(count));
  checksum_.add(buffer.data(), count);
  return count;
}

void InputStream::refuse_as_cut_short() const {
  refuse(name_,
         " is cut short, as by a broken download. Delete it, and download or copy it again.");
}

void InputStream::refuse_archives(std::span<const uint8_t> head) const {
  const std::string_view text(reinterpret_cast<const char*>(head.data()), head.size());
  for (const auto& [offset, bytes, kind] : archives) {
    if (offset < text.size() && text.substr(offset).starts_with(bytes)) {
      refuse(name_, " is ", kind, ". Unpack it; plain and gzip files are read as they are.");
    }
  }
}

uint64_t content_checksum(const Path& path) {
  InputStream stream(path);
  std::vector<uint8_t> buffer(buffer_bytes);
  while (stream.read(buffer) > 0) {
  }
  return stream.checksum();
}

}  // namespace ringtrain
