#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ringtrain/core/files.h"
#include "ringtrain/core/version.h"
#include "ringtrain/device/tensor.h"

namespace ringtrain {

/// The version of the HDF5 library that is loaded.
std::string hdf5_version();
LinkedLibrary linked_hdf5();

struct ArrayType {
  DType dtype = DType::fp32;
  Shape shape;

  bool operator==(const ArrayType&) const = default;
};

/// An array of any kind of numbers.
struct NumberArray {
  Shape shape;
  bool integers = false;
  bool bytes = false;  ///< Whether its type is uint8
  int64_t chunk_rows = 1;
};

/// An HDF5 file of named arrays and attributes. A '/' in a name implies groups.
///
/// It takes no file locks, and checksums both data and metadata. Whatever goes wrong while reading
/// (a damaged file, a missing name, another type) is an InputError; while writing, an Error.
/// Tensors are in host memory: see Tensor::borrow.
///
/// Any thread may make any call. Each call holds one lock that all files share.
class Hdf5File {
 public:
  /// Replaces the file. To write it atomically, give it an AtomicFile's temporary().
  static Hdf5File create(const Path& path);
  static Hdf5File open(const Path& path);
  /// Whether the file can be read and has HDF5's signature.
  static bool is_one(const Path& path);

  Hdf5File(Hdf5File&& other) noexcept;
  Hdf5File& operator=(Hdf5File&& other) noexcept;
  /// Ignores errors, so a writer calls close().
  ~Hdf5File();
  void close();

  const Path& path() const { return path_; }

  /// Whether there is an array or a group of this name.
  bool contains(const std::string& name) const;
  /// The arrays at any depth below a group, by their names within it, sorted.
  std::vector<std::string> arrays_in(const std::string& group) const;
  ArrayType type_of(const std::string& name) const;

  /// HDF5 has no bf16, so such an array is stored as its bits, in uint16.
  void write(const std::string& name, const Tensor& array);
  /// Grows an array along its first axis. The first call creates it, and its rows set the size of a
  /// chunk, which is the smallest unit that a reader can fetch.
  void append(const std::string& name, const Tensor& rows);
  /// For text of any length, stored as an array of uint8.
  void write_bytes(const std::string& name, std::string_view bytes);

  /// The array must have the tensor's dtype and shape.
  void read(const std::string& name, const Tensor& array) const;
  /// Reads as many rows as the tensor has.
  void read_rows(const std::string& name, int64_t first_row, const Tensor& rows) const;
  /// Reads the whole array, flattened.
  template <class Element>
  std::vector<Element> read_vector(const std::string& name) const {
    const Shape shape = plausible_shape_of(name);
    std::vector<Element> elements(static_cast<size_t>(shape.elements()));
    read(name, Tensor::borrow(elements.data(), dtype_of<Element>(), shape));
    return elements;
  }
  std::string read_bytes(const std::string& name) const;

  // For arrays that another program wrote.
  NumberArray describe_numbers(const std::string& name) const;
  /// Like read_rows(), but converts the elements to the tensor's dtype.
  void read_converted(const std::string& name, int64_t first_row, const Tensor& rows) const;

  // Attributes belong to the file as a whole, and are set once.
  bool has_attribute(const std::string& name) const;
  void set_integer(const std::string& name, int64_t value);
  void set_real(const std::string& name, double value);
  /// For a short text without zero bytes; see write_bytes.
  void set_text(const std::string& name, const std::string& value);
  int64_t integer(const std::string& name) const;
  double real(const std::string& name) const;
  std::string text(const std::string& name) const;

 private:
  class Access;
  /// Refuses an array that claims to be far larger than its file.
  Shape plausible_shape_of(const std::string& name) const;
  Hdf5File(Path path, bool writing) : path_(std::move(path)), writing_(writing) {}

  Path path_;
  bool writing_;
  int64_t id_ = -1;
};

}  // namespace ringtrain
