#include "ringtrain/io/archive_reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

constexpr unsigned block_bytes = 1 << 18;
constexpr const char* fetch_again = "To fix this, download or copy it again.";

}  // namespace

// libarchive does not verify gzip's checksum, so it would read a damaged file as wrong data. It
// therefore gets its bytes from zlib, which verifies gzip and passes any other file through.
ArchiveReader::ArchiveReader(const Path& path)
    : name_(path.string()),
      file_(gzopen(path.c_str(), "rbe"), gzclose),
      archive_(nullptr, archive_read_free) {
  if (!file_) refuse("cannot read ", name_, ": ", system_reason(), ".");
  if (is_directory(path)) refuse(name_, " is a folder; a file is needed.");
  gzbuffer(file_.get(), block_bytes / 2);  // zlib skips a copy for reads of twice this size.
  block_.resize(block_bytes);

  archive_.reset(archive_read_new());
  for (const auto enable : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                            archive_read_support_filter_xz, archive_read_support_filter_zstd,
                            archive_read_support_format_tar, archive_read_support_format_empty,
                            archive_read_support_format_raw}) {
    enable(archive_.get());
  }
  const auto supply = [](archive* /*reader*/, void* self, const void** bytes) -> la_ssize_t {
    auto& reader = *static_cast<ArchiveReader*>(self);
    *bytes = reader.block_.data();
    return reader.read_block();
  };
  const int status = archive_read_open(archive_.get(), this, nullptr, supply, nullptr);
  // A decompression error while libarchive looks for the format could pass for an empty file.
  check(status == ARCHIVE_OK && archive_error_string(archive_.get()) == nullptr);
}

int64_t ArchiveReader::read_block() { return gzread(file_.get(), block_.data(), block_bytes); }

std::optional<ArchiveReader::Entry> ArchiveReader::next_entry() {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(archive_.get(), &entry);
  // The checksum comes after the padding that follows an archive's last entry.
  constexpr int max_padding_blocks = 64;  // A file of zeros is all padding, and may be endless.
  for (int left = max_padding_blocks; status == ARCHIVE_EOF && left > 0 && read_block() > 0;)
    --left;
  // ARCHIVE_WARN is about metadata, such as a name that the locale cannot represent.
  check(status == ARCHIVE_OK || status == ARCHIVE_WARN || status == ARCHIVE_EOF);
  if (status == ARCHIVE_EOF) return std::nullopt;
  const char* path = archive_entry_pathname(entry);
  return Entry{.path = Path(path != nullptr ? path : "").lexically_normal(),
               .is_regular_file = archive_entry_filetype(entry) == AE_IFREG &&
                                  archive_entry_hardlink(entry) == nullptr};
}

size_t ArchiveReader::read(std::span<uint8_t> buffer) {
  const la_ssize_t count = archive_read_data(archive_.get(), buffer.data(), buffer.size());
  check(count >= 0);
  return count;
}

std::optional<std::string> ArchiveReader::archive_format() const {
  const int format = ::archive_format(archive_.get());
  if (format == ARCHIVE_FORMAT_RAW || format == ARCHIVE_FORMAT_EMPTY) return std::nullopt;
  return archive_format_name(archive_.get());
}

void ArchiveReader::check(bool succeeded) const {
  int status = Z_OK;
  const char* zlib_message = gzerror(file_.get(), &status);
  if (status == Z_BUF_ERROR) refuse_as_cut_short();
  if (status == Z_ERRNO) refuse("cannot read ", zlib_message, ".");  // It starts with the path.
  if (status != Z_OK) refuse(name_, " is a damaged gzip file. ", fetch_again);
  if (succeeded) return;
  const char* message = archive_error_string(archive_.get());
  refuse(name_, " is damaged or cut short",
         message != nullptr ? concat(" (libarchive says: ", message, "). ") : ". ", fetch_again);
}

void ArchiveReader::refuse_as_cut_short() const {
  refuse(name_, " is cut short, perhaps by an interrupted download. ", fetch_again);
}

}  // namespace ringtrain
