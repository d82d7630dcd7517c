#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>

#include "ringtrain/core/error.h"
#include "ringtrain/io/hdf5.h"

/// What hdf5.cpp needs to call the C API safely. Not a public header.
namespace ringtrain {

/// HDF5 is often built without thread safety, so every call into it needs this lock, whatever the
/// file. A thread may take it more than once.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_hdf5();

/// Owns any kind of HDF5 identifier. It must not outlive the Access that made it.
class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(id) {}
  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(other.release()) {}
  ~Hdf5Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)
  hid_t release() { return std::exchange(id_, -1); }

 private:
  hid_t id_;
};

/// One operation on one name in a file. It holds the library's lock, and turns HDF5's failures into
/// errors that name both.
class Hdf5File::Access {
 public:
  Access(const Hdf5File& file, std::string name);

  [[noreturn]] void reject(const std::string& cause) const { reject(Cause{cause}); }

  template <class Result>
  Result check(Result result) const {
    if (result < 0) reject(last_cause());
    return result;
  }
  Hdf5Handle own(hid_t id) const { return Hdf5Handle(check(id)); }

  Hdf5Handle file_settings() const;

  Hdf5Handle create_array(const ArrayType& type, bool growing) const;
  Hdf5Handle open_array() const;
  Shape shape_of(hid_t array) const;
  ArrayType type_of(hid_t array) const;
  void write_rows(hid_t array, int64_t first_row, const Tensor& rows) const;
  /// Fills a new array, and lets other threads have the lock between its chunks.
  void write_in_turns(hid_t array, const Tensor& values);
  void read_rows(hid_t array, int64_t first_row, const Tensor& rows) const;
  void read_converted(hid_t array, int64_t first_row, const Tensor& rows) const;

  void write_attribute(hid_t owner, const char* name, hid_t type, const void* value) const;
  /// Refuses anything but a single value of this class.
  Hdf5Handle open_attribute(hid_t owner, const char* name, H5T_class_t kind) const;

 private:
  struct Cause {
    std::string text;
    bool is_the_systems = false;  ///< A system call failed, which says nothing of the content.
  };

  [[noreturn]] void reject(const Cause& cause) const;
  static Cause last_cause();
  Hdf5Handle space_of(const Shape& shape, bool growing = false) const;
  void check_rows(hid_t array, int64_t first_row, const Tensor& rows) const;
  Hdf5Handle select_rows(hid_t array, int64_t first_row, const Tensor& rows) const;

  std::unique_lock<std::recursive_mutex> lock_ = lock_hdf5();
  const Hdf5File& file_;
  std::string name_;
};

}  // namespace ringtrain
