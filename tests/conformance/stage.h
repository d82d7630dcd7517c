#pragma once

#include <functional>
#include <string>
#include <vector>

#include "conformance/tolerance.h"
#include "ringtrain/core/error.h"
#include "ringtrain/core/random.h"
#include "ringtrain/device/ops/op.h"

namespace ringtrain::conformance {

using namespace ops;

/// Gives a tensor's element at a flat index.
using Draw = std::function<double(RandomStream& random, int64_t index)>;

/// Uniform, with that standard deviation.
Draw spread(double deviation = 1, double mean = 0);
/// `first`, `first + step` and so on: one of `count` values.
Draw steps(double first, double step, int64_t count);
Draw listed(std::vector<double> values);

/// Where a stage puts tensors: each in an allocation of its exact size, where memory checkers see
/// overruns, or as a slice at an odd offset between margins that must stay untouched.
enum class Placement : uint8_t { whole, slice };

/// Makes an op's operands on a backend, the same on every backend, and remembers what the op may do
/// to each.
class Stage {
 public:
  explicit Stage(Backend& backend, Placement placement = Placement::whole)
      : backend_(backend), placement_(placement) {}

  Backend& backend() const { return backend_; }

  /// Must stay as it is.
  Tensor input(const char* name, DType dtype, Shape shape, const Draw& draw = spread());
  /// May become anything.
  Tensor clobbered(const char* name, DType dtype, Shape shape);
  /// Read and written.
  Tensor state(const char* name, DType dtype, Shape shape, Tolerance tolerance, const Draw& draw);
  /// Starts as NaN.
  Tensor output(const char* name, DType dtype, Shape shape, Tolerance tolerance = {});
  Destination destination(const char* name, DType dtype, Shape shape, bool add,
                          Tolerance tolerance = {});

  Dropout dropout(float rate, int64_t rows);
  Sequences sequences(const std::vector<int64_t>& lengths);

  std::vector<double> read(const Tensor& tensor) const;
  void write(const std::vector<double>& values, const Tensor& tensor) const;

  /// Fails if an input or a margin has changed.
  void require_no_stray_writes() const;
  void require_close_to(const Stage& reference) const;
  void require_same_bits_as(const Stage& earlier) const;

 private:
  enum class Role : uint8_t { input, clobbered, result };
  struct Operand {
    const char* name;
    Role role;
    Tolerance tolerance;
    Tensor allocation;
    Tensor tensor;
    std::vector<std::byte> first_bytes;  ///< Of the allocation
  };

  Tensor place(const char* name, Role role, Tolerance tolerance, DType dtype, Shape shape,
               const Draw& draw);
  std::vector<std::byte> bytes_of(const Tensor& tensor) const;

  Backend& backend_;
  Placement placement_;
  RandomStream random_{1};
  std::vector<Operand> operands_;
};

/// Plays `scene` once on the reference backend and twice on `backend`. The results must agree
/// within their tolerances, and the backend's two exactly. `what` starts the error's message.
void compare(Backend& backend, const std::string& what, Placement placement,
             const std::function<void(Stage&)>& scene);

}  // namespace ringtrain::conformance
