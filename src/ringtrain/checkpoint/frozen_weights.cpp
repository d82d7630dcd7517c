#include "ringtrain/checkpoint/frozen_weights.h"

#include <algorithm>

#include "ringtrain/io/checksum.h"

namespace ringtrain {
namespace {

Hdf5File open_beside(const Path& checkpoint) {
  const Path path = FrozenWeights::path_in(checkpoint.parent_path());
  if (exists(path)) return Hdf5File::open(path);
  throw UnusableFile(concat(checkpoint.string(),
                            " has only the weights that were trained. It needs ", path.string(),
                            " for the frozen ones; copy that from the run's folder."));
}

}  // namespace

std::string FrozenWeights::write(const Path& folder, const WeightSource* source,
                                 const Parameters& parameters, uint64_t seed,
                                 const std::function<void()>& keep_alive) {
  AtomicFile whole(path_in(folder));
  Hdf5File file = Hdf5File::create(whole.temporary());
  file.set_text("format", "ringtrain frozen weights");
  Checksum fingerprint;
  for (const Parameter& parameter : parameters.frozen()) {
    std::vector<float> values = source != nullptr ? source->read(parameter) : std::vector<float>();
    if (values.empty()) values = parameter.initial_values(seed, 0, parameter.shape.elements());
    fingerprint.add(values.data(), values.size() * sizeof(float));
    // Most published weights are bf16, and then half the bytes hold them exactly.
    const std::vector<BFloat16> narrow(values.begin(), values.end());
    const bool is_exact = std::ranges::equal(narrow, values, {}, &BFloat16::operator float);
    file.write("parameters/" + parameter.name,
               (is_exact ? as_array(narrow) : as_array(values)).reshaped(parameter.shape));
    keep_alive();
  }
  file.set_text("fingerprint", fingerprint.text());
  file.close();
  whole.commit();
  return fingerprint.text();
}

FrozenWeights::FrozenWeights(const Path& checkpoint, const std::string& fingerprint)
    : file_(open_beside(checkpoint)) {
  if (file_.text("fingerprint") == fingerprint) return;
  throw UnusableFile(concat(file_.path().string(), " is from another run than ",
                            checkpoint.string(), ". Copy the one from that checkpoint's run."));
}

std::vector<float> read_weights(const Hdf5File& file, const std::string& name) {
  if (file.type_of(name).dtype != DType::bf16) return file.read_vector<float>(name);
  const std::vector<BFloat16> narrow = file.read_vector<BFloat16>(name);
  return {narrow.begin(), narrow.end()};
}

}  // namespace ringtrain
