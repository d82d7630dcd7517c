// Arrays that other programs wrote, with whatever types and filters they chose.
#include <array>
#include <cstring>
#include <mutex>

#include "ringtrain/io/hdf5_calls.h"

namespace ringtrain {
namespace {

/// An LZF stream is runs of literal bytes, and references back into what was unpacked so far.
std::optional<std::vector<uint8_t>> unpack_lzf(std::span<const uint8_t> packed) {
  std::vector<uint8_t> bytes;
  while (!packed.empty()) {
    const size_t kind = packed[0] >> 5;
    const size_t low_bits = packed[0] & 31;
    const size_t token = kind == 0 ? low_bits + 2 : (kind == 7 ? 3 : 2);
    if (token > packed.size()) return std::nullopt;
    if (kind == 0) {
      bytes.insert(bytes.end(), packed.begin() + 1, packed.begin() + token);
    } else {
      const size_t distance = (low_bits << 8) + packed[token - 1] + 1;
      if (distance > bytes.size()) return std::nullopt;
      // One by one, since the run may overlap itself.
      for (size_t left = kind + 2 + (kind == 7 ? packed[1] : 0); left > 0; --left) {
        bytes.push_back(bytes[bytes.size() - distance]);
      }
    }
    packed = packed.subspan(token);
  }
  return bytes;
}

size_t lzf_filter(unsigned /*flags*/, size_t count, const unsigned* settings, size_t packed_bytes,
                  size_t* room, void** buffer) {
  const auto bytes = unpack_lzf({static_cast<const uint8_t*>(*buffer), packed_bytes});
  // h5py's third setting is the size of a chunk, and HDF5 would read past the end of a short one.
  if (!bytes || bytes->empty() || (count >= 3 && bytes->size() < settings[2])) return 0;
  void* unpacked = H5allocate_memory(bytes->size(), false);
  if (unpacked == nullptr) return 0;
  std::memcpy(unpacked, bytes->data(), bytes->size());
  H5free_memory(std::exchange(*buffer, unpacked));
  return *room = bytes->size();
}

// h5py offers this compression, and the HDF5 library does not have it.
void learn_lzf() {
  constexpr H5Z_filter_t lzf = 32000;
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, lzf, 0, 1, "lzf", nullptr, nullptr, lzf_filter};
  H5Zregister(&filter);
}

}  // namespace

NumberArray Hdf5File::describe_numbers(const std::string& name) const {
  const Access access(*this, name);
  static std::once_flag learned;
  std::call_once(learned, learn_lzf);
  const Hdf5Handle array = access.open_array();
  const Hdf5Handle type = access.own(H5Dget_type(array));
  const H5T_class_t kind = H5Tget_class(type);
  // h5py stores booleans as an enumeration.
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM)
    access.reject("its elements are not numbers");
  NumberArray found{access.shape_of(array), kind != H5T_FLOAT};
  found.bytes = kind == H5T_INTEGER && H5Tget_size(type) == 1 && H5Tget_sign(type) == H5T_SGN_NONE;
  const Hdf5Handle layout = access.own(H5Dget_create_plist(array));
  if (H5Pget_layout(layout) != H5D_CHUNKED) return found;
  std::array<hsize_t, 4> chunk{};
  access.check(H5Pget_chunk(layout, chunk.size(), chunk.data()));
  found.chunk_rows = static_cast<int64_t>(chunk[0]);
  for (int index = 0; index < H5Pget_nfilters(layout); ++index) {
    std::array<char, 64> filter_name{};
    const H5Z_filter_t filter = H5Pget_filter2(layout, index, nullptr, nullptr, nullptr,
                                               filter_name.size(), filter_name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    access.reject(concat("it is compressed with filter ", filter, " (", filter_name.data(),
                         "). Save it with gzip or lzf, or set HDF5_PLUGIN_PATH"));
  }
  return found;
}

void Hdf5File::read_converted(const std::string& name, int64_t first_row,
                              const Tensor& rows) const {
  const Access access(*this, name);
  access.read_converted(access.open_array(), first_row, rows);
}

}  // namespace ringtrain
