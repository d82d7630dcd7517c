#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ringtrain/core/files.h"
#include "ringtrain/device/dtype.h"

/// Hugging Face's format for weights: the size of a JSON header, the header, and then the data.
namespace ringtrain {

class SafetensorsFile {
 public:
  struct Entry {
    std::string dtype;  ///< As the format spells it, such as "BF16"
    std::vector<int64_t> shape;
    int64_t offset = 0;  ///< In the file
    int64_t bytes = 0;
  };

  /// Reads only the header, and checks it against the size of the file.
  explicit SafetensorsFile(Path path);

  const Path& path() const { return path_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  /// Refuses a tensor that is not F32, F16 or BF16.
  void require_floats(const std::string& name) const;
  std::vector<float> read(const std::string& name) const;

 private:
  Path path_;
  std::map<std::string, Entry> entries_;
};

struct TensorToWrite {
  std::string name;
  std::vector<int64_t> shape;
  std::function<std::vector<float>()> values;

  int64_t elements() const;
};

/// Writes the file atomically, and holds one tensor at a time. `dtype` is fp32 or bf16.
void write_safetensors(const Path& path, std::span<const TensorToWrite> tensors, DType dtype);

/// "[768, 2304]"
std::string shape_text(std::span<const int64_t> shape);

}  // namespace ringtrain
