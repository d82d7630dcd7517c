#include "ringtrain/io/hdf5_calls.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/core/set_environment.h"

#define RINGTRAIN_HDF5_HAS_LOCK_SETTING \
  (H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && H5_VERS_MINOR == 10))

namespace ringtrain {
namespace {

constexpr int64_t max_chunk_bytes = 1 << 20;

void prepare_library() {
  // HDF5's exit handler crashes on a file that failed to close, as on a full disk.
  H5dont_atexit();
  // This variable overrides the per-file setting, and old HDF5 releases have only the variable.
  const char* locking = "HDF5_USE_FILE_LOCKING";
  constexpr bool has_own_setting = RINGTRAIN_HDF5_HAS_LOCK_SETTING;
  if (environment(locking) || !has_own_setting) set_environment(locking, "FALSE");
}

hid_t element_type(DType dtype) {
  switch (dtype) {
    case DType::fp32:
      return H5T_NATIVE_FLOAT;
    case DType::bf16:
      return H5T_NATIVE_UINT16;
    case DType::fp64:
      return H5T_NATIVE_DOUBLE;
    case DType::int32:
      return H5T_NATIVE_INT32;
    case DType::int64:
      return H5T_NATIVE_INT64;
    case DType::uint8:
      return H5T_NATIVE_UINT8;
    default:
      fail("HDF5 cannot store ", name_of(dtype));
  }
}

std::vector<hsize_t> extents(const Shape& shape) {
  return {shape.sizes().begin(), shape.sizes().end()};
}

/// Equal chunks, because HDF5 pads the last one to full size.
Shape chunk_shape(const ArrayType& type) {
  const int64_t row_bytes = type.shape.columns() * static_cast<int64_t>(size_of(type.dtype));
  const int64_t max_rows = std::max<int64_t>(1, max_chunk_bytes / row_bytes);
  const int64_t rows = type.shape.rows() > 0 ? type.shape.rows() : max_rows;
  return type.shape.with_rows(divide_up(rows, divide_up(rows, max_rows)));
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock_hdf5() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

Hdf5File::Access::Access(const Hdf5File& file, std::string name)
    : file_(file), name_(std::move(name)) {
  static std::once_flag prepared;
  std::call_once(prepared, prepare_library);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // HDF5 prints errors unless each thread opts out.
}

void Hdf5File::Access::reject(const Cause& cause) const {
  const std::string what = concat(name_, name_.empty() ? "" : " in ", file_.path_.string());
  if (file_.writing_) fail_to_write(what, cause.text);
  const std::string message = concat("cannot read ", what, ": ", cause.text, ".");
  if (cause.is_the_systems) throw UnusableFile(message);
  refuse(message);
}

auto Hdf5File::Access::last_cause() -> Cause {
  std::vector<std::string> causes;  // Innermost first
  const H5E_walk2_t collect = [](unsigned, const H5E_error2_t* error, void* list) {
    if (error->desc != nullptr) static_cast<decltype(causes)*>(list)->emplace_back(error->desc);
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, collect, &causes);
  // A failed system call is described by a long list of fields, of which one matters.
  const std::string_view field = "error message = '";
  for (const std::string& cause : causes) {
    if (const size_t at = cause.find(field); at != std::string::npos) {
      const size_t start = at + field.size();
      return {cause.substr(start, cause.find('\'', start) - start), true};
    }
  }
  return {concat("the file is damaged or of another kind (HDF5 says: ",
                 causes.empty() ? "nothing" : causes.front(), ")")};
}

Hdf5Handle Hdf5File::Access::file_settings() const {
  Hdf5Handle settings = own(H5Pcreate(H5P_FILE_ACCESS));
#if RINGTRAIN_HDF5_HAS_LOCK_SETTING
  check(H5Pset_file_locking(settings, false, true));
#endif
  // The 1.10 format is the first to checksum its indexes of chunks.
  if (file_.writing_) check(H5Pset_libver_bounds(settings, H5F_LIBVER_V110, H5F_LIBVER_V110));
  return settings;
}

Hdf5Handle Hdf5File::Access::space_of(const Shape& shape, bool growing) const {
  require(!shape.sizes().empty(), "the tensor for ", name_, " is absent");
  const std::vector<hsize_t> sizes = extents(shape);
  std::vector<hsize_t> limits = sizes;
  if (growing) limits[0] = H5S_UNLIMITED;
  return own(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), limits.data()));
}

Hdf5Handle Hdf5File::Access::create_array(const ArrayType& type, bool growing) const {
  const Hdf5Handle space = space_of(type.shape, growing);
  const Hdf5Handle link = own(H5Pcreate(H5P_LINK_CREATE));
  check(H5Pset_create_intermediate_group(link, 1));
  const Hdf5Handle layout = own(H5Pcreate(H5P_DATASET_CREATE));
  if (type.shape.columns() > 0 && (growing || type.shape.rows() > 0)) {
    const std::vector<hsize_t> chunk = extents(chunk_shape(type));
    check(H5Pset_chunk(layout, static_cast<int>(chunk.size()), chunk.data()));
    check(H5Pset_fletcher32(layout));
  }
  return own(H5Dcreate2(file_.id_, name_.c_str(), element_type(type.dtype), space, link, layout,
                        H5P_DEFAULT));
}

Hdf5Handle Hdf5File::Access::open_array() const {
  const hid_t array = H5Dopen2(file_.id_, name_.c_str(), H5P_DEFAULT);
  if (array < 0) {
    const Cause cause = last_cause();
    reject(file_.contains(name_) || cause.is_the_systems ? cause
                                                         : Cause{"the file has no such array"});
  }
  return Hdf5Handle(array);
}

Shape Hdf5File::Access::shape_of(hid_t array) const {
  const Hdf5Handle space = own(H5Dget_space(array));
  const int axes = check(H5Sget_simple_extent_ndims(space));
  if (axes < 1 || axes > 4) reject(concat("it has ", axes, " axes, where 1 to 4 are supported"));
  std::vector<hsize_t> sizes(static_cast<size_t>(axes));
  check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
  double elements = 1;
  for (const hsize_t size : sizes) elements *= static_cast<double>(std::max<hsize_t>(size, 1));
  if (elements > 0x1p48) reject("it claims more than 2^48 elements");
  return Shape(std::vector<int64_t>(sizes.begin(), sizes.end()));
}

ArrayType Hdf5File::Access::type_of(hid_t array) const {
  const Shape shape = shape_of(array);
  const Hdf5Handle stored = own(H5Dget_type(array));
  const Hdf5Handle native = own(H5Tget_native_type(stored, H5T_DIR_ASCEND));
  for (const DType dtype :
       {DType::fp32, DType::bf16, DType::fp64, DType::int32, DType::int64, DType::uint8}) {
    if (check(H5Tequal(native, element_type(dtype))) > 0) return {dtype, shape};
  }
  reject("its elements are not float32, float64, int32, int64 or uint8");
}

void Hdf5File::Access::check_rows(hid_t array, int64_t first_row, const Tensor& rows) const {
  const auto [dtype, shape] = type_of(array);
  if (dtype != rows.dtype() || shape.with_rows(rows.rows()) != rows.shape() || first_row < 0 ||
      first_row > shape.rows() - rows.rows()) {
    reject(concat("it is ", name_of(dtype), ' ', shape, ", which does not hold ",
                  name_of(rows.dtype()), ' ', rows.shape(), " from row ", first_row));
  }
}

Hdf5Handle Hdf5File::Access::select_rows(hid_t array, int64_t first_row, const Tensor& rows) const {
  Hdf5Handle space = own(H5Dget_space(array));
  const std::array<hsize_t, 4> start{static_cast<hsize_t>(first_row)};
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr,
                            extents(rows.shape()).data(), nullptr));
  return space;
}

void Hdf5File::Access::write_rows(hid_t array, int64_t first_row, const Tensor& rows) const {
  check_rows(array, first_row, rows);
  const Hdf5Handle selection = select_rows(array, first_row, rows);
  if (rows.elements() == 0) return;
  check(H5Dwrite(array, element_type(rows.dtype()), space_of(rows.shape()), selection, H5P_DEFAULT,
                 rows.raw()));
}

void Hdf5File::Access::write_in_turns(hid_t array, const Tensor& values) {
  if (values.elements() == 0) return write_rows(array, 0, values);
  const int64_t turn = 4 * chunk_shape({values.dtype(), values.shape()}).rows();
  for (int64_t row = 0; row < values.rows(); row += turn) {
    if (row > 0) {
      // A mutex is not fair: without the pause, this thread would take it again at once.
      lock_.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(20));
      lock_.lock();
    }
    const Shape rows = values.shape().with_rows(std::min(turn, values.rows() - row));
    write_rows(array, row, values.slice(row * values.columns(), rows));
  }
}

void Hdf5File::Access::read_rows(hid_t array, int64_t first_row, const Tensor& rows) const {
  check_rows(array, first_row, rows);
  read_converted(array, first_row, rows);
}

void Hdf5File::Access::read_converted(hid_t array, int64_t first_row, const Tensor& rows) const {
  const Hdf5Handle selection = select_rows(array, first_row, rows);
  if (rows.elements() == 0) return;
  check(H5Dread(array, element_type(rows.dtype()), space_of(rows.shape()), selection, H5P_DEFAULT,
                rows.raw()));
}

void Hdf5File::Access::write_attribute(hid_t owner, const char* name, hid_t type,
                                       const void* value) const {
  const Hdf5Handle scalar = own(H5Screate(H5S_SCALAR));
  const Hdf5Handle attribute = own(H5Acreate2(owner, name, type, scalar, H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(attribute, type, value));
}

Hdf5Handle Hdf5File::Access::open_attribute(hid_t owner, const char* name, H5T_class_t kind) const {
  if (check(H5Aexists(owner, name)) == 0) reject("the file has no such attribute");
  Hdf5Handle attribute = own(H5Aopen(owner, name, H5P_DEFAULT));
  const Hdf5Handle type = own(H5Aget_type(attribute));
  if (H5Tget_class(type) != kind || H5Tis_variable_str(type) > 0 ||
      H5Sget_simple_extent_npoints(own(H5Aget_space(attribute))) != 1) {
    reject("the attribute has another type than ringtrain writes");
  }
  return attribute;
}

}  // namespace ringtrain
