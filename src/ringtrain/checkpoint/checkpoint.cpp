#include "ringtrain/checkpoint/checkpoint.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/comm/agreement.h"
#include "ringtrain/core/version.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/io/hdf5.h"
#include "ringtrain/parallel/distributed_optimizer.h"

namespace ringtrain {
namespace {

constexpr int64_t format_version = 2;  ///< The newest that this release reads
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

void check_fit(const Hdf5File& file, const std::vector<NamedArray>& arrays,
               const Parameters& parameters) {
  const auto mismatch = [&](const auto&... cause) {
    refuse(file.path().string(), " does not fit this model: ", cause...,
           ". Give the hyperparameters and the vocabulary that it was trained with.");
  };
  for (const NamedArray& array : arrays) {
    if (!array.state.empty() && file.contains("averaged_steps")) {
      refuse(file.path().string(),
             " is an average, and has no optimizer to resume. Give it to a new run as "
             "--warm_start_from.");
    }
    if (!file.contains(array.name)) mismatch("it has no ", array.name);
    const Shape stored = file.type_of(array.name).shape;
    if (stored != array.shape())
      mismatch(array.name, " is ", stored, " there and ", array.shape(), " here");
  }
  for (const std::string& name : file.arrays_in("parameters")) {
    if (std::ranges::find(parameters.all(), name, &Parameter::name) == parameters.all().end()) {
      mismatch("the model has no ", name);
    }
  }
}

}  // namespace

Hdf5File begin_checkpoint(const Path& path, const RunState& state, const std::string& vocabulary) {
  Hdf5File file = Hdf5File::create(path);
  file.set_text("format", format_name);
  // Only what an older release would misread gets the newer version.
  file.set_integer("format_version", target_kind_of(state.features) == TargetKind::classes ? 1 : 2);
  file.set_text("ringtrain_version", std::string(version()));
  file.set_integer("step", state.step);
  file.write_bytes("settings", state.json());
  file.write_bytes("vocabulary", vocabulary);
  return file;
}

void write_checkpoint(const Path& path, const RunState& state, const std::string& vocabulary,
                      const Replica& replica, const OptimizerArrays& optimizer,
                      const std::function<void()>& keep_alive) {
  AtomicFile whole(path);
  Hdf5File file = begin_checkpoint(whole.temporary(), state, vocabulary);
  for (const NamedArray& array : arrays_of(replica.parameters(), optimizer.names)) {
    const auto& [name, parameter, of_state] = array;
    const std::vector<float> values =
        of_state.empty()
            ? to_host<float>(replica.backend(), parameter->within(replica.parameters().weights()))
            : optimizer.next();
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      fail(name, " is no longer finite at step ", state.step, ", so no checkpoint was written. ",
           "Resume with a lower learning_rate_constant.");
    }
    file.write(name, as_array(values).reshaped(array.shape()));
    keep_alive();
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

void restore_checkpoint(const Path& path, const Replica& replica, const OptimizerState& optimizer,
                        Communicator& communicator) {
  const std::vector<NamedArray> arrays = arrays_of(replica.parameters(), optimizer.names());
  std::optional<Hdf5File> file;
  on_first_rank(communicator, "opening the checkpoint", [&] {
    file = open_checkpoint(path);
    check_fit(*file, arrays, replica.parameters());
  });
  for (const NamedArray& array : arrays) {
    const auto& [name, parameter, state] = array;
    std::vector<float> values(static_cast<size_t>(array.shape().elements()));
    if (file) file->read(name, as_array(values).reshaped(array.shape()));
    if (!state.empty()) {
      communicator.broadcast(values, 0, "restoring " + name);
      optimizer.write(state, *parameter, values);
    } else if (file) {
      write_tensor(replica.backend(), values.data(),
                   parameter->within(replica.parameters().weights()));
      communicator.keep_alive();
    }
  }
  broadcast_parameters(communicator, replica);
}

}  // namespace ringtrain
