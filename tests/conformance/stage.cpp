#include "conformance/stage.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "ringtrain/backends/reference/reference_backend.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain::conformance {
namespace {

// In elements. Odd, so that a slice is aligned to nothing wider than its element.
constexpr int64_t margin = 33;

template <class Visit>
void with_element_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::fp32:
      return visit(float{});
    case DType::bf16:
      return visit(BFloat16{});
    case DType::fp64:
      return visit(double{});
    case DType::int32:
      return visit(int32_t{});
    case DType::int64:
      return visit(int64_t{});
    case DType::uint8:
      return visit(uint8_t{});
    default:
      fail("no op takes ", name_of(dtype), " values");
  }
}

// What an element passes through on its way to or from a double.
template <class Element>
using Carrier = std::conditional_t<std::is_same_v<Element, BFloat16>, float, Element>;

void encode(const std::vector<double>& values, DType dtype, std::byte* to) {
  with_element_type(dtype, [&]<class Element>(Element) {
    for (const double value : values) {
      const Element element(static_cast<Carrier<Element>>(value));
      std::memcpy(to, &element, sizeof element);
      to += sizeof element;
    }
  });
}

// Two right answers may round to neighbours. Wider types are allowed a few roundings more.
double last_places(DType dtype) {
  if (dtype == DType::bf16) return 0x1p-7;
  return dtype == DType::fp32 ? 0x1p-21 : 0x1p-50;
}

std::string describe(const char* name, const Tensor& tensor) {
  return concat(name, ' ', name_of(tensor.dtype()), ' ', tensor.shape());
}

}  // namespace

Draw spread(double deviation, double mean) {
  const double step = deviation * std::sqrt(3.0) * 0x1p-31;
  return [=](RandomStream& random, int64_t) {
    return mean + step * static_cast<int32_t>(random.bits());
  };
}

Draw steps(double first, double step, int64_t count) {
  return [=](RandomStream& random, int64_t) { return first + step * (random.bits() % count); };
}

Draw listed(std::vector<double> values) {
  return [values = std::move(values)](RandomStream&, int64_t index) { return values.at(index); };
}

Tensor Stage::place(const char* name, Role role, Tolerance tolerance, DType dtype, Shape shape,
                    const Draw& draw) {
  const int64_t offset = placement_ == Placement::slice ? margin : 0;
  const Tensor allocation = backend_.allocate(dtype, {shape.elements() + 2 * offset});
  std::vector<double> values(shape.elements());
  for (int64_t index = 0; index < shape.elements(); ++index) values[index] = draw(random_, index);
  // All ones are a NaN, which shows in the results if a margin is read.
  std::vector<std::byte> bytes(allocation.bytes(), std::byte{0xFF});
  encode(values, dtype, bytes.data() + offset * size_of(dtype));
  write_tensor(backend_, bytes.data(), allocation);
  operands_.push_back(
      {name, role, tolerance, allocation, allocation.slice(offset, shape), std::move(bytes)});
  return operands_.back().tensor;
}

Tensor Stage::input(const char* name, DType dtype, Shape shape, const Draw& draw) {
  return place(name, Role::input, {}, dtype, shape, draw);
}

Tensor Stage::clobbered(const char* name, DType dtype, Shape shape) {
  return place(name, Role::clobbered, {}, dtype, shape, spread());
}

Tensor Stage::state(const char* name, DType dtype, Shape shape, Tolerance tolerance,
                    const Draw& draw) {
  return place(name, Role::result, tolerance, dtype, shape, draw);
}

Tensor Stage::output(const char* name, DType dtype, Shape shape, Tolerance tolerance) {
  return state(name, dtype, shape, tolerance,
               [](RandomStream&, int64_t) { return std::numeric_limits<double>::quiet_NaN(); });
}

Destination Stage::destination(const char* name, DType dtype, Shape shape, bool add,
                               Tolerance tolerance) {
  if (!add) return {output(name, dtype, shape, tolerance)};
  return {state(name, dtype, shape, tolerance, spread()), true};
}

Dropout Stage::dropout(float rate, int64_t rows) {
  if (rate == 0) return {};
  return {rate, 7, input("row keys", DType::int64, {rows}, spread(0x1p50))};
}

Sequences Stage::sequences(const std::vector<int64_t>& lengths) {
  std::vector<double> offsets{0};
  for (const int64_t length : lengths) offsets.push_back(offsets.back() + length);
  return {input("offsets", DType::int32, {std::ssize(offsets)}, listed(offsets)),
          lengths.empty() ? 0 : std::ranges::max(lengths)};
}

std::vector<std::byte> Stage::bytes_of(const Tensor& tensor) const {
  std::vector<std::byte> bytes(tensor.bytes());
  read_tensor(backend_, tensor, bytes.data());
  return bytes;
}

std::vector<double> Stage::read(const Tensor& tensor) const {
  std::vector<double> values;
  values.reserve(tensor.elements());
  with_element_type(tensor.dtype(), [&]<class Element>(Element) {
    for (const Element element : to_host<Element>(backend_, tensor)) {
      values.push_back(static_cast<Carrier<Element>>(element));
    }
  });
  return values;
}

void Stage::write(const std::vector<double>& values, const Tensor& tensor) const {
  std::vector<std::byte> bytes(tensor.bytes());
  encode(values, tensor.dtype(), bytes.data());
  write_tensor(backend_, bytes.data(), tensor);
}

void Stage::require_no_stray_writes() const {
  const int64_t offset = placement_ == Placement::slice ? margin : 0;
  for (const Operand& operand : operands_) {
    if (operand.role != Role::input && offset == 0) continue;
    const std::vector<std::byte> bytes = bytes_of(operand.allocation);
    if (bytes == operand.first_bytes) continue;
    const size_t size = size_of(operand.tensor.dtype());
    for (int64_t index = -offset; index < operand.tensor.elements() + offset; ++index) {
      const bool inside = index >= 0 && index < operand.tensor.elements();
      if (inside && operand.role != Role::input) continue;
      const size_t first = (index + offset) * size;
      if (std::memcmp(&bytes[first], &operand.first_bytes[first], size) == 0) continue;
      fail(describe(operand.name, operand.tensor), " was written at ", index,
           inside ? ", but it is an input" : ", outside the tensor");
    }
  }
}

void Stage::require_close_to(const Stage& reference) const {
  for (size_t number = 0; number < operands_.size(); ++number) {
    const auto& [name, role, tolerance, allocation, tensor, first_bytes] = operands_[number];
    if (role != Role::result) continue;
    const std::vector<double> found = read(tensor);
    const std::vector<double> expected = reference.read(reference.operands_[number].tensor);
    const double relative = tolerance.exact ? 0 : tolerance.relative + last_places(tensor.dtype());
    for (size_t index = 0; index < found.size(); ++index) {
      const double allowed = tolerance.absolute + relative * std::abs(expected[index]);
      if (std::isfinite(expected[index]) ? std::abs(found[index] - expected[index]) <= allowed
                                         : !std::isfinite(found[index])) {
        continue;
      }
      fail(describe(name, tensor), " has ", shortest(found[index]), " at ", index, " (row ",
           index / tensor.columns(), ", column ", index % tensor.columns(),
           "), but the reference has ", shortest(expected[index]), " and the tolerance is ",
           allowed);
    }
  }
}

void Stage::require_same_bits_as(const Stage& earlier) const {
  for (size_t number = 0; number < operands_.size(); ++number) {
    const Operand& operand = operands_[number];
    if (operand.role != Role::result) continue;
    const Tensor& other = earlier.operands_[number].tensor;
    const std::vector<std::byte> bytes = bytes_of(operand.tensor);
    const std::vector<std::byte> other_bytes = earlier.bytes_of(other);
    if (bytes == other_bytes) continue;
    const size_t index =
        (std::ranges::mismatch(bytes, other_bytes).in1 - bytes.begin()) / size_of(other.dtype());
    fail(describe(operand.name, other), " has ", shortest(read(operand.tensor)[index]), " at ",
         index, ", but the same call gave ", shortest(earlier.read(other)[index]), " before");
  }
}

void compare(Backend& backend, const std::string& what, Placement placement,
             const std::function<void(Stage&)>& scene) {
  const auto oracle = make_reference_backend();
  Stage expected(*oracle, placement);
  Stage first(backend, placement);
  Stage second(backend, placement);
  try {
    scene(expected);
    scene(first);
    first.require_no_stray_writes();
    first.require_close_to(expected);
    scene(second);
    second.require_same_bits_as(first);
  } catch (const std::exception& error) {
    fail(what, placement == Placement::slice ? ", on unaligned slices: " : ": ", error.what());
  }
}

}  // namespace ringtrain::conformance
