#include "ringtrain/data/problems/idx_reader.h"

#include <array>

#include "ringtrain/core/error.h"

namespace ringtrain {

IdxReader::IdxReader(const Path& path, int axes) : stream_(path) {
  constexpr uint32_t unsigned_bytes = 0x08;
  const uint32_t magic = read_word();
  if (magic >> 8 != unsigned_bytes) {
    refuse(name(), " is not an IDX file of bytes; a failed download may have left an error page. ",
           "Delete it, and download or copy it again.");
  }
  if (static_cast<int>(magic & 0xFF) != axes) {
    refuse(name(), " holds an array of rank ", magic & 0xFF, ", not ", axes,
           ". Are the images and the labels swapped?");
  }
  sizes_.push_back(read_word());
  int64_t item_bytes = 1;
  for (int axis = 1; axis < axes; ++axis) {
    sizes_.push_back(read_word());
    item_bytes *= sizes_.back();
    if (item_bytes == 0 || item_bytes > max_item_bytes) {
      refuse(name(), " has a damaged header: its images would be empty or larger than ",
             byte_size(max_item_bytes), ". Delete it, and download or copy it again.");
    }
  }
  item_.resize(item_bytes);
}

uint32_t IdxReader::read_word() {
  std::array<uint8_t, 4> bytes{};
  if (stream_.read(bytes) != bytes.size()) stream_.refuse_as_cut_short();
  uint32_t word = 0;
  for (const uint8_t byte : bytes) word = word << 8 | byte;
  return word;
}

std::span<const uint8_t> IdxReader::next() {
  if (stream_.read(item_) != item_.size()) stream_.refuse_as_cut_short();
  return item_;
}

uint64_t IdxReader::finish() {
  if (stream_.read(item_) > 0) {
    refuse(name(), " has extra data after the ", counted(count(), "item"),
           " that its header announces. Delete it, and download or copy it again.");
  }
  return stream_.checksum();
}

}  // namespace ringtrain
