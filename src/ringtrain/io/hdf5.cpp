#include "ringtrain/io/hdf5.h"

#include <algorithm>

#include "ringtrain/io/checksum.h"
#include "ringtrain/io/hdf5_calls.h"

namespace ringtrain {
namespace {

// Fletcher-32 passes a chunk that is all zeros, which is what a lost write leaves behind. So an
// array that is written whole carries a second checksum.
constexpr const char* checksum_attribute = "xxh3";

}  // namespace

Hdf5File Hdf5File::create(const Path& path) {
  Hdf5File file(path, true);
  const Access access(file, "");
  const Hdf5Handle settings = access.file_settings();
  file.id_ = access.check(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, settings));
  return file;
}

Hdf5File Hdf5File::open(const Path& path) {
  Hdf5File file(path, false);
  const Access access(file, "");
  const Hdf5Handle settings = access.file_settings();
  file.id_ = access.check(H5Fopen(path.c_str(), H5F_ACC_RDONLY, settings));
  return file;
}

bool Hdf5File::is_one(const Path& path) {
  const Hdf5File file(path, false);
  const Access access(file, "");
  return H5Fis_hdf5(path.c_str()) > 0;
}

Hdf5File::Hdf5File(Hdf5File&& other) noexcept
    : path_(std::move(other.path_)), writing_(other.writing_), id_(std::exchange(other.id_, -1)) {}

Hdf5File& Hdf5File::operator=(Hdf5File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(writing_, other.writing_);
  std::swap(id_, other.id_);
  return *this;
}

Hdf5File::~Hdf5File() {
  if (id_ < 0) return;
  const auto lock = lock_hdf5();
  // The error printer is set per thread, and this may be the thread's first call.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  H5Fclose(id_);
}

void Hdf5File::close() {
  if (id_ >= 0) Access(*this, "").check(H5Fclose(std::exchange(id_, -1)));
}

bool Hdf5File::contains(const std::string& name) const {
  const Access access(*this, name);
  // HDF5 returns an error instead of false if a parent group is missing.
  std::string walked;
  for (const std::string& step : split(name, '/')) {
    if (step.empty()) continue;
    walked += '/' + step;
    if (access.check(H5Lexists(id_, walked.c_str(), H5P_DEFAULT)) == 0) return false;
  }
  return true;
}

std::vector<std::string> Hdf5File::arrays_in(const std::string& group) const {
  if (!contains(group)) return {};
  const Access access(*this, group);
  const Hdf5Handle start = access.own(H5Gopen2(id_, ('/' + group).c_str(), H5P_DEFAULT));
  std::vector<std::string> names;
  const H5L_iterate_t collect = [](hid_t, const char* name, const H5L_info_t*, void* list) {
    static_cast<decltype(names)*>(list)->emplace_back(name);
    return 0;
  };
  access.check(H5Lvisit(start, H5_INDEX_NAME, H5_ITER_NATIVE, collect, &names));
  std::erase_if(names, [&](const std::string& name) {
    return H5Iget_type(access.own(H5Oopen(start, name.c_str(), H5P_DEFAULT))) != H5I_DATASET;
  });
  std::ranges::sort(names);
  return names;
}

ArrayType Hdf5File::type_of(const std::string& name) const {
  const Access access(*this, name);
  return access.type_of(access.open_array());
}

void Hdf5File::write(const std::string& name, const Tensor& array) {
  const uint64_t sum = checksum(array.raw(), array.bytes());  // Before it takes the lock
  Access access(*this, name);
  require(!contains(name), name, " is written twice to ", path_.string());
  Hdf5Handle stored = access.create_array({array.dtype(), array.shape()}, false);
  access.write_in_turns(stored, array);
  access.write_attribute(stored, checksum_attribute, H5T_NATIVE_UINT64, &sum);
  access.check(H5Dclose(stored.release()));  // Only now are the last chunks written.
}

void Hdf5File::append(const std::string& name, const Tensor& rows) {
  const Access access(*this, name);
  const bool exists = contains(name);
  Hdf5Handle stored =
      exists ? access.open_array() : access.create_array({rows.dtype(), rows.shape()}, true);
  int64_t first_row = 0;
  if (exists) {
    const Shape before = access.type_of(stored).shape;
    first_row = before.rows();
    std::vector<hsize_t> after(before.sizes().begin(), before.sizes().end());
    after[0] += static_cast<hsize_t>(rows.rows());
    access.check(H5Dset_extent(stored, after.data()));
  }
  access.write_rows(stored, first_row, rows);
  access.check(H5Dclose(stored.release()));
}

void Hdf5File::write_bytes(const std::string& name, std::string_view bytes) {
  write(name, Tensor::borrow(bytes.data(), DType::uint8, {std::ssize(bytes)}));
}

void Hdf5File::read(const std::string& name, const Tensor& array) const {
  const Access access(*this, name);
  const Hdf5Handle stored = access.open_array();
  const auto [dtype, shape] = access.type_of(stored);
  if (dtype != array.dtype() || shape != array.shape()) {
    access.reject(concat("it is ", name_of(dtype), ' ', shape, ", but ", name_of(array.dtype()),
                         ' ', array.shape(), " is needed"));
  }
  access.read_rows(stored, 0, array);
  if (access.check(H5Aexists(stored, checksum_attribute)) == 0) return;
  const Hdf5Handle attribute = access.open_attribute(stored, checksum_attribute, H5T_INTEGER);
  uint64_t sum = 0;
  access.check(H5Aread(attribute, H5T_NATIVE_UINT64, &sum));
  if (sum != checksum(array.raw(), array.bytes())) {
    access.reject("the file is damaged (the array does not match its checksum)");
  }
}

void Hdf5File::read_rows(const std::string& name, int64_t first_row, const Tensor& rows) const {
  const Access access(*this, name);
  access.read_rows(access.open_array(), first_row, rows);
}

Shape Hdf5File::plausible_shape_of(const std::string& name) const {
  constexpr hsize_t max_compression = 1024;  // About the most that gzip reaches
  const Shape shape = type_of(name).shape;
  const Access access(*this, name);
  hsize_t file_bytes = 0;
  access.check(H5Fget_filesize(id_, &file_bytes));
  if (static_cast<hsize_t>(shape.elements()) > max_compression * file_bytes)
    access.reject(concat("it claims to be ", shape, ", which is more than the file can hold"));
  return shape;
}

std::string Hdf5File::read_bytes(const std::string& name) const {
  const std::vector<uint8_t> bytes = read_vector<uint8_t>(name);
  return {bytes.begin(), bytes.end()};
}

bool Hdf5File::has_attribute(const std::string& name) const {
  const Access access(*this, name);
  return access.check(H5Aexists(id_, name.c_str())) > 0;
}

void Hdf5File::set_integer(const std::string& name, int64_t value) {
  Access(*this, name).write_attribute(id_, name.c_str(), H5T_NATIVE_INT64, &value);
}

void Hdf5File::set_real(const std::string& name, double value) {
  Access(*this, name).write_attribute(id_, name.c_str(), H5T_NATIVE_DOUBLE, &value);
}

void Hdf5File::set_text(const std::string& name, const std::string& value) {
  const Access access(*this, name);
  // The string has a fixed length, because HDF5 keeps other strings in a heap that has no checksum.
  const Hdf5Handle type = access.own(H5Tcopy(H5T_C_S1));
  access.check(H5Tset_size(type, value.size() + 1));
  access.check(H5Tset_cset(type, H5T_CSET_UTF8));
  access.write_attribute(id_, name.c_str(), type, value.c_str());
}

int64_t Hdf5File::integer(const std::string& name) const {
  const Access access(*this, name);
  const Hdf5Handle attribute = access.open_attribute(id_, name.c_str(), H5T_INTEGER);
  int64_t value = 0;
  access.check(H5Aread(attribute, H5T_NATIVE_INT64, &value));
  return value;
}

double Hdf5File::real(const std::string& name) const {
  const Access access(*this, name);
  const Hdf5Handle attribute = access.open_attribute(id_, name.c_str(), H5T_FLOAT);
  double value = 0;
  access.check(H5Aread(attribute, H5T_NATIVE_DOUBLE, &value));
  return value;
}

std::string Hdf5File::text(const std::string& name) const {
  const Access access(*this, name);
  const Hdf5Handle attribute = access.open_attribute(id_, name.c_str(), H5T_STRING);
  const Hdf5Handle type = access.own(H5Aget_type(attribute));
  std::string value(H5Tget_size(type), '\0');
  access.check(H5Aread(attribute, type, value.data()));
  return value.substr(0, value.find('\0'));
}

std::string hdf5_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  const auto lock = lock_hdf5();
  H5get_libversion(&major, &minor, &release);
  return concat(major, '.', minor, '.', release);
}

LinkedLibrary linked_hdf5() {
  return {concat("HDF5 ", H5_VERS_MAJOR, '.', H5_VERS_MINOR, '.', H5_VERS_RELEASE),
          "HDF5 " + hdf5_version(), reinterpret_cast<const void*>(H5open)};
}

}  // namespace ringtrain
