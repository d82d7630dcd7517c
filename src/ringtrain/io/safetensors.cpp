#include "ringtrain/io/safetensors.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <numeric>

#include "ringtrain/core/integers.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t max_header_bytes = 100'000'000;  ///< The format's own limit
constexpr int64_t size_bytes = sizeof(uint64_t);

[[noreturn]] void refuse_file(const Path& path, const auto&... cause) {
  refuse(path.string(), " is not a valid safetensors file: ", cause...,
         ". Download or copy it again.");
}

/// Zero for a type that we never read.
int64_t bytes_per_float(const std::string& dtype) {
  if (dtype == "F32") return 4;
  return dtype == "F16" || dtype == "BF16" ? 2 : 0;
}

bool are_sizes(const Json& values) {
  return values.is_array() && std::ranges::all_of(values, [](const Json& value) {
           return value.is_number_unsigned() && value.get<uint64_t>() <= INT64_MAX;
         });
}

SafetensorsFile::Entry entry_of(const Path& path, const std::string& name, const Json& json) {
  const Json& offsets = member(json, "data_offsets");
  if (!member(json, "dtype").is_string() || !are_sizes(member(json, "shape")) ||
      !are_sizes(offsets) || offsets.size() != 2 || offsets[1] < offsets[0]) {
    refuse_file(path, abbreviated(name), " lacks a valid dtype, shape or data_offsets");
  }
  SafetensorsFile::Entry entry{json["dtype"], json["shape"], offsets[0]};
  entry.bytes = offsets[1].get<int64_t>() - entry.offset;
  // In floating point, a product that overflows cannot come out right by chance.
  const double elements =
      std::accumulate(entry.shape.begin(), entry.shape.end(), 1.0, std::multiplies());
  if (const int64_t each = bytes_per_float(entry.dtype);
      each > 0 && elements * each != static_cast<double>(entry.bytes)) {
    refuse_file(path, abbreviated(name), " has ", entry.bytes, " bytes for the shape ",
                abbreviated(json["shape"]));
  }
  return entry;
}

float from_fp16(uint16_t bits) {
  // In the place of an fp32's bits, they give the value divided by 2^112. That holds for subnormal
  // numbers too, but the CPU may be set to read those as zero.
  const uint32_t magnitude = bits & 0x7FFFU;
  float value = std::bit_cast<float>((magnitude << 13) + (112U << 23));
  if (magnitude < 0x400) value = static_cast<float>(magnitude) * 0x1p-24F;
  if (magnitude >= 0x7C00) value = magnitude == 0x7C00 ? INFINITY : NAN;
  return (bits & 0x8000U) != 0 ? -value : value;
}

template <class Element>
std::vector<Element> read_elements(const Path& path, int64_t offset, int64_t bytes) {
  std::vector<Element> elements(static_cast<size_t>(bytes) / sizeof(Element));
  std::ifstream file(path, std::ios::binary);
  if (!file) refuse("cannot read ", path.string(), ": ", system_reason(), ".");
  if (!file.seekg(offset).read(reinterpret_cast<char*>(elements.data()), bytes)) {
    refuse_file(path, "it is cut short");
  }
  return elements;
}

std::string read_header(const Path& path, int64_t file_bytes) {
  const std::vector<uint64_t> size = read_elements<uint64_t>(path, 0, size_bytes);
  if (std::string_view(reinterpret_cast<const char*>(size.data()), size_bytes) == "version ") {
    refuse(path.string(), " is a Git LFS pointer, not the weights. Run `git lfs pull` there.");
  }
  if (size[0] > std::min<uint64_t>(max_header_bytes, file_bytes - size_bytes)) {
    refuse_file(path, "it has ", file_bytes, " bytes, and claims a header of ", size[0]);
  }
  const auto header = read_elements<char>(path, size_bytes, static_cast<int64_t>(size[0]));
  return {header.begin(), header.end()};
}

}  // namespace

SafetensorsFile::SafetensorsFile(Path path) : path_(std::move(path)) {
  std::error_code error;
  const auto file_bytes = static_cast<int64_t>(file_size(path_, error));
  if (error) refuse("cannot read ", path_.string(), ": ", error.message(), ".");
  const std::string text = read_header(path_, file_bytes);
  const Json header = parse_large_json(text, "the header of " + path_.string());
  if (!header.is_object()) refuse_file(path_, "its header is not a JSON object");

  const int64_t data_start = size_bytes + std::ssize(text);
  std::vector<std::pair<int64_t, int64_t>> ranges;
  for (const auto& [name, json] : header.items()) {
    if (name == "__metadata__") continue;
    Entry& entry = entries_[name] = entry_of(path_, name, json);
    if (entry.offset + entry.bytes > file_bytes - data_start) {
      refuse_file(path_, "it is cut short before the end of ", abbreviated(name));
    }
    entry.offset += data_start;
    ranges.emplace_back(entry.offset, entry.offset + entry.bytes);
  }
  std::ranges::sort(ranges);
  const auto overlap = [](const auto& one, const auto& next) { return one.second > next.first; };
  if (std::ranges::adjacent_find(ranges, overlap) != ranges.end()) {
    refuse_file(path_, "two tensors overlap");
  }
}

void SafetensorsFile::require_floats(const std::string& name) const {
  if (const std::string& dtype = entries_.at(name).dtype; bytes_per_float(dtype) == 0) {
    refuse(path_.string(), " has ", abbreviated(name), " as ", abbreviated(dtype),
           ", but only F32, F16 and BF16 are supported. Use a model that is not quantized.");
  }
}

std::vector<float> SafetensorsFile::read(const std::string& name) const {
  require_floats(name);
  const auto& [dtype, shape, offset, bytes] = entries_.at(name);
  if (dtype == "F32") return read_elements<float>(path_, offset, bytes);
  const std::vector<uint16_t> halves = read_elements<uint16_t>(path_, offset, bytes);
  std::vector<float> values(halves.size());
  if (dtype == "F16") {
    std::ranges::transform(halves, values.begin(), from_fp16);
  } else {
    std::ranges::transform(halves, values.begin(),
                           [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
  }
  return values;
}

int64_t TensorToWrite::elements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

void write_safetensors(const Path& path, std::span<const TensorToWrite> tensors, DType dtype) {
  Json header{{"__metadata__", {{"format", "pt"}}}};
  int64_t end = 0;
  for (const TensorToWrite& tensor : tensors) {
    const int64_t start = end;
    end += tensor.elements() * static_cast<int64_t>(size_of(dtype));
    header[tensor.name] = {{"dtype", dtype == DType::bf16 ? "BF16" : "F32"},
                           {"shape", tensor.shape},
                           {"data_offsets", {start, end}}};
  }
  std::string text = to_text(header);
  text.resize(round_up(std::ssize(text), size_bytes), ' ');  // So that readers can map the data.

  AtomicFile whole(path);
  std::ofstream file(whole.temporary(), std::ios::binary);
  const auto write = [&](const auto& elements) {
    const auto bytes = as_bytes(std::span(elements));
    file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    if (!file.flush()) fail_to_write(path.string(), system_reason());
  };
  write(std::array{uint64_t{text.size()}});
  write(text);
  for (const TensorToWrite& tensor : tensors) {
    const std::vector<float> values = tensor.values();
    require(std::ssize(values) == tensor.elements(), tensor.name, " does not have its shape");
    dtype == DType::bf16 ? write(std::vector<BFloat16>(values.begin(), values.end()))
                         : write(values);
  }
  file.close();
  if (!file) fail_to_write(path.string(), system_reason());
  whole.commit();
}

std::string shape_text(std::span<const int64_t> shape) {
  return replaced(abbreviated(std::vector(shape.begin(), shape.end())), ',', ", ");
}

}  // namespace ringtrain
