#include "ringtrain/tokenizer/find_tokenizer.h"

#include <optional>

#include "ringtrain/core/error.h"
#include "ringtrain/io/hdf5.h"
#include "ringtrain/io/hub.h"
#include "ringtrain/tokenizer/byte_level_bpe.h"

namespace ringtrain {
namespace {

/// All checkpoints of a run have the same vocabulary.
std::optional<Path> any_checkpoint_in(const Path& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const Path& path = entry.path();
    if (path.stem().string().starts_with("checkpoint-") && path.extension() == ".h5") return path;
  }
  return std::nullopt;
}

std::unique_ptr<Tokenizer> stored_in(const Path& path) {
  const Hdf5File file = Hdf5File::open(path);
  std::string model = file.contains("vocabulary") ? file.read_bytes("vocabulary") : "";
  if (model.empty()) refuse("--tokenizer names ", path.string(), ", which has no vocabulary.");
  return load_tokenizer(std::move(model));
}

}  // namespace

std::unique_ptr<Tokenizer> find_tokenizer(const std::string& name) {
  std::error_code missing;
  Path path = name;
  if (!is_regular_file(path, missing)) {
    path = find_model("tokenizer", name, ModelFiles::tokenizer);
    if (const auto checkpoint = any_checkpoint_in(path)) return stored_in(*checkpoint);
    if (exists(path / "run.json")) refuse("the run in ", name, " has no checkpoint yet.");
  } else if (Hdf5File::is_one(path)) {
    return stored_in(path);
  } else if (path.extension() != ".json") {
    refuse("--tokenizer names ", name,
           ". Give a tokenizer.json, or the folder of a model or a run.");
  }
  return std::make_unique<ByteLevelBpe>(TokenizerFiles::read(path));
}

}  // namespace ringtrain
