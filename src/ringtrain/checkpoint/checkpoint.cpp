#include "ringtrain/checkpoint/checkpoint.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/checkpoint/frozen_weights.h"
#include "ringtrain/core/version.h"
#include "ringtrain/io/hdf5.h"
#include "ringtrain/nn/lora.h"
#include "ringtrain/parallel/full_sharding.h"
#include "ringtrain/tokenizer/tokenizer_files.h"

namespace ringtrain {
namespace {

constexpr int64_t format_version = 3;  ///< The newest that this release reads
constexpr const char* format_name = "ringtrain checkpoint";

struct NamedArray {
  std::string name;
  const Parameter* parameter;
  std::string state;  ///< The optimizer's name for it; empty for the weights

  Shape shape() const { return OptimizerState::shape_of(state, *parameter); }
};

// Arrays are stored by name and without padding, so that the file does not depend on the flat
// layout or on the sharding.
std::vector<NamedArray> arrays_of(const Parameters& parameters,
                                  const std::vector<std::string>& state_names) {
  std::vector<NamedArray> arrays;
  for (const Parameter& parameter : parameters.all()) {
    arrays.push_back({"parameters/" + parameter.name, &parameter});
    for (const std::string& state : state_names) {
      arrays.push_back({concat("optimizer/", state, '/', parameter.name), &parameter, state});
    }
  }
  return arrays;
}

Hdf5File open_checkpoint(const Path& path) {
  Hdf5File file = Hdf5File::open(path);
  if (!file.has_attribute("format") || file.text("format") != format_name) {
    refuse(path.string(), " is not a ringtrain checkpoint.");
  }
  if (const int64_t found = file.integer("format_version"); found > format_version) {
    throw UnusableFile(concat(path.string(), " has checkpoint format ", found, ", but ringtrain ",
                              version(), " reads formats up to ", format_version,
                              ". Load a newer ringtrain."));
  }
  return file;
}

[[noreturn]] void refuse_misfit(const Hdf5File& file, const auto&... cause) {
  refuse(file.path().string(), " does not fit this model: ", cause...,
         ". Give the hyperparameters and the vocabulary that it was trained with.");
}

void check_shape(const Hdf5File& file, const std::string& name, const Shape& shape,
                 std::string_view advice = "") {
  if (!file.contains(name)) refuse_misfit(file, "it has no ", name);
  if (const Shape stored = file.type_of(name).shape; stored != shape)
    refuse_misfit(file, name, " is ", stored, " there and ", shape, " here", advice);
}

bool is_in_head(const std::string& name, const Parameters& parameters) {
  const std::string& last = parameters.all().front().name;
  const size_t slash = last.rfind('/');
  return slash == std::string::npos ? name == last : name.starts_with(last.substr(0, slash + 1));
}

class CheckpointWeights final : public WeightSource {
 public:
  CheckpointWeights(const Path& path, const Parameters& parameters, FreshParameters fresh)
      : file_(open_checkpoint(path)) {
    const RunState state = RunState::from_json(file_.read_bytes("settings"));
    if (!state.frozen_fingerprint.empty()) frozen_.emplace(path, state.frozen_fingerprint);
    std::map<std::string, const Hdf5File*> stored;
    for (const Hdf5File* file : {&std::as_const(file_), frozen_ ? &frozen_->file() : &file_}) {
      for (const std::string& name : file->arrays_in("parameters")) {
        if (!fresh.head || !is_in_head(name, parameters)) stored[name] = file;
      }
    }
    for (const Parameter* parameter : parameters.trained_and_frozen()) {
      const std::string& name = parameter->name;
      if (!stored.contains(name) && fresh.may_include(*parameter, parameters)) continue;
      if (!stored.contains(name)) refuse_misfit(file_, "it has no parameters/", name);
      const bool may_replace = fresh.missing_adapters && is_in_head(name, parameters) &&
                               std::holds_alternative<ImageFeatures>(state.features);
      check_shape(*stored[name], "parameters/" + name, parameter->shape,
                  may_replace ? ". For other classes, add --replace_head" : "");
      files_.insert(stored.extract(name));
    }
    if (!stored.empty()) refuse_misfit(file_, "the model has no ", stored.begin()->first);
  }

  std::vector<float> read(const Parameter& parameter) const override {
    const auto found = files_.find(parameter.name);
    if (found == files_.end()) return {};
    return read_weights(*found->second, "parameters/" + parameter.name);
  }

 private:
  Hdf5File file_;
  std::optional<FrozenWeights> frozen_;
  std::map<std::string, const Hdf5File*> files_;  ///< Which of the two has each parameter
};

/// Only what an older release would misread gets a newer version.
int64_t version_for(const RunState& state, const std::string& vocabulary) {
  if (has_documents(state.features) || !state.frozen_fingerprint.empty() ||
      TokenizerFiles::are_in(vocabulary) || !state.stream_offsets.empty()) {
    return 3;
  }
  return target_kind_of(state.features) == TargetKind::classes ? 1 : 2;
}

}  // namespace

Hdf5File begin_checkpoint(const Path& path, const RunState& state, const std::string& vocabulary) {
  Hdf5File file = Hdf5File::create(path);
  file.set_text("format", format_name);
  file.set_integer("format_version", version_for(state, vocabulary));
  file.set_text("ringtrain_version", std::string(version()));
  file.set_integer("step", state.step);
  file.write_bytes("settings", state.json());
  file.write_bytes("vocabulary", vocabulary);
  return file;
}

std::vector<CheckpointArray> arrays_to_save(const Replica& replica, const OptimizerState& optimizer,
                                            const Communicator& communicator) {
  const Parameters& parameters = replica.parameters();
  const auto sharding = full_sharding_of(parameters);
  const Communicator* replicas = sharding ? sharding->ranks().replicas() : &communicator;
  const bool is_first_replica = replicas == nullptr || replicas->rank() == 0;
  std::vector<CheckpointArray> arrays;
  for (const NamedArray& array : arrays_of(parameters, optimizer.names())) {
    std::vector<ArrayPart> parts;
    if (array.state.empty()) {
      if (is_first_replica) parts.push_back(array.parameter->kept());
    } else if (is_first_replica || optimizer.ranges()[0].count < parameters.weights().elements()) {
      parts = optimizer.parts_of(array.state, *array.parameter);  // ZeRO-1 has no replica of these.
    }
    arrays.push_back({array.name, array.shape(), std::move(parts)});
  }
  return arrays;
}

void write_checkpoint(const Path& path, const RunState& state, const std::string& vocabulary,
                      std::span<const CheckpointArray> arrays,
                      const std::function<Tensor(size_t index)>& values_of) {
  AtomicFile whole(path);
  Hdf5File file = begin_checkpoint(whole.temporary(), state, vocabulary);
  for (size_t index = 0; index < arrays.size(); ++index) {
    const std::string& name = arrays[index].name;
    const Tensor values = values_of(index);
    if (!std::all_of(values.data<float>(), values.data<float>() + values.elements(),
                     [](float value) { return std::isfinite(value); })) {
      fail(name, " is no longer finite at step ", state.step, ", so no checkpoint was written. ",
           "Resume with a lower learning_rate_constant.");
    }
    file.write(name, values);
  }
  file.close();
  whole.commit();
}

RunState inspect_checkpoint(const Path& path, const std::function<void()>& keep_alive) {
  const Hdf5File file = open_checkpoint(path);
  file.read_bytes("vocabulary");
  for (const char* group : {"parameters", "optimizer"}) {
    if (!file.contains(group)) continue;
    for (const std::string& name : file.arrays_in(group)) {
      file.read_vector<float>(concat(group, '/', name));
      keep_alive();
    }
  }
  return RunState::from_json(file.read_bytes("settings"));
}

bool FreshParameters::may_include(const Parameter& parameter, const Parameters& all) const {
  return (missing_adapters && is_lora_adapter(parameter)) ||
         (head && is_in_head(parameter.name, all));
}

std::unique_ptr<WeightSource> open_checkpoint_weights(const Path& path,
                                                      const Parameters& parameters,
                                                      FreshParameters fresh) {
  return std::make_unique<CheckpointWeights>(path, parameters, fresh);
}

void restore_checkpoint(const Path& path, const Replica& replica, const OptimizerState& optimizer,
                        Communicator& communicator) {
  std::vector<NamedArray> arrays = arrays_of(replica.parameters(), optimizer.names());
  std::erase_if(arrays, [](const NamedArray& array) { return array.state.empty(); });
  std::optional<Hdf5File> file;
  const auto weights = open_on_first_rank(communicator, [&] {
    auto checked = open_checkpoint_weights(path, replica.parameters());
    file = open_checkpoint(path);
    if (!arrays.empty() && file->contains("averaged_steps")) {
      refuse(path.string(),
             " is an average, and has no optimizer to resume. Give it to a new run as "
             "--warm_start_from.");
    }
    for (const NamedArray& array : arrays) check_shape(*file, array.name, array.shape());
    return checked;
  });
  load_weights(weights.get(), replica, communicator);

  for (const NamedArray& array : arrays) {
    std::vector<float> values(file ? array.shape().elements() : 0);
    if (file) file->read(array.name, as_array(values).reshaped(array.shape()));
    spread_array(values, array.shape().elements(),
                 optimizer.parts_of(array.state, *array.parameter), replica.backend(), communicator,
                 "restoring " + array.name);
  }
}

}  // namespace ringtrain
