#include "ringtrain/data/problems/idx_reader.h"

#include <algorithm>
#include <array>
#include <bit>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

/// Calls `use` with a value of the type that the code stands for. Returns false for any other code.
template <class Use>
bool with_type(IdxReader::Type type, const Use& use) {
  using enum IdxReader::Type;
  switch (type) {
    case uint8:
      return use(uint8_t{}), true;
    case int8:
      return use(int8_t{}), true;
    case int16:
      return use(int16_t{}), true;
    case int32:
      return use(int32_t{}), true;
    case fp32:
      return use(float{}), true;
    case fp64:
      return use(double{}), true;
  }
  return false;
}

template <class Number>
Number from_big_endian(const uint8_t* bytes) {
  static_assert(std::endian::native == std::endian::little);
  std::array<uint8_t, sizeof(Number)> reversed{};
  std::reverse_copy(bytes, bytes + reversed.size(), reversed.begin());
  return std::bit_cast<Number>(reversed);
}

}  // namespace

IdxReader::IdxReader(const Path& path) : stream_(path) {
  const uint32_t magic = read_word();
  const uint32_t axes = magic & 0xFF;
  type_ = static_cast<Type>(magic >> 8 & 0xFF);
  size_t value_bytes = 0;
  if (magic >> 16 != 0 || !with_type(type_, [&](auto value) { value_bytes = sizeof value; })) {
    refuse(name(),
           " is neither an HDF5 file nor an IDX file. Save PNG or JPEG pictures, NumPy arrays ",
           "or lists of labels as arrays in an HDF5 file; in MATLAB, use save -v7.3. If you "
           "expected IDX, a failed download may have left an error page.");
  }
  if (axes < 1 || axes > 4) refuse(name(), " has ", axes, " axes, where 1 to 4 are supported.");
  sizes_.push_back(read_word());
  int64_t values = 1;
  for (uint32_t axis = 1; axis < axes; ++axis) {
    values *= sizes_.emplace_back(read_word());
    if (values == 0 || values > max_item_values) {
      refuse("the header of ", name(), " says that its images are empty or larger than ",
             grouped(max_item_values), " values. Use smaller images, or check the file.");
    }
  }
  item_.resize(values * value_bytes);
}

uint32_t IdxReader::read_word() {
  std::array<uint8_t, 4> bytes{};
  if (stream_.read(bytes) != bytes.size()) stream_.refuse_as_cut_short();
  return from_big_endian<uint32_t>(bytes.data());
}

std::span<const uint8_t> IdxReader::next() {
  if (stream_.read(item_) != item_.size()) stream_.refuse_as_cut_short();
  return item_;
}

template <class Number>
void IdxReader::next(std::span<Number> values) {
  const std::span<const uint8_t> bytes = next();
  with_type(type_, [&]<class Stored>(Stored /*unused*/) {
    require(values.size() * sizeof(Stored) == bytes.size(), "an IDX item has another size");
    for (size_t at = 0; at < values.size(); ++at)
      values[at] = static_cast<Number>(from_big_endian<Stored>(&bytes[at * sizeof(Stored)]));
  });
}
template void IdxReader::next(std::span<float>);
template void IdxReader::next(std::span<double>);

void IdxReader::finish() {
  if (stream_.read(item_) > 0) {
    refuse(name(), " has extra data after the ", counted(count(), "item"),
           " that its header announces. Download or write it again.");
  }
}

}  // namespace ringtrain
