#include "ringtrain/checkpoint/averaging.h"

#include <algorithm>
#include <ranges>

#include "ringtrain/checkpoint/checkpoint.h"
#include "ringtrain/checkpoint/checkpoint_folder.h"
#include "ringtrain/checkpoint/frozen_weights.h"
#include "ringtrain/io/hdf5.h"

namespace ringtrain {
namespace {

/// Newest first.
std::vector<FoundCheckpoint> newest_valid(const Path& run, int64_t count, Log& log) {
  std::vector<FoundCheckpoint> found;
  const std::map<int64_t, Path> all = list_checkpoints(run);
  for (const auto& [step, path] : std::views::reverse(all)) {
    if (std::ssize(found) == count) break;
    try {
      found.push_back({path, inspect_checkpoint(path, [] {})});
    } catch (const UnusableFile&) {
      throw;
    } catch (const InputError& damage) {
      log.warn("skipping the damaged ", path.filename().string(), ": ", damage.what());
    }
  }
  if (found.empty())
    refuse(run.string(), " has no checkpoints to average. Give the folder of a run.");
  return found;
}

}  // namespace

Path average_checkpoints(const Path& run, int64_t count, const Path& destination, Log& log) {
  const std::vector<FoundCheckpoint> sources = newest_valid(run, count, log);
  if (std::error_code missing;
      exists(destination / "run.json", missing) || equivalent(run, destination, missing)) {
    refuse(destination.string(),
           " is a run's own folder, whose checkpoints must stay. Write the average to another "
           "folder.");
  }
  const RunState& newest = sources[0].state;
  std::vector<std::string> steps;
  for (const auto& [path, state] : sources) {
    if (state.model != newest.model || state.data_fingerprint != newest.data_fingerprint ||
        state.seed != newest.seed || state.frozen_fingerprint != newest.frozen_fingerprint) {
      refuse(path.string(), " and ", sources[0].path.string(),
             " are from different runs. Move one away.");
    }
    steps.insert(steps.begin(), concat(state.step));
  }
  if (std::ssize(sources) < count)
    log.warn("the run has only ", counted(std::ssize(sources), "checkpoint"), '.');

  make_folder(destination);
  if (!newest.frozen_fingerprint.empty()) {
    if (const Path kept = FrozenWeights::path_in(destination);
        exists(kept) && Hdf5File::open(kept).text("fingerprint") != newest.frozen_fingerprint) {
      refuse(kept.string(), " is from another run. Write the average to another folder.");
    }
    AtomicFile copy(FrozenWeights::path_in(destination));
    copy_file(FrozenWeights(sources[0].path, newest.frozen_fingerprint).file().path(),
              copy.temporary());
    copy.commit();
  }
  Path path = checkpoint_path(destination, newest.step);
  const Hdf5File first = Hdf5File::open(sources[0].path);
  AtomicFile whole(path);
  Hdf5File average = begin_checkpoint(whole.temporary(), newest, first.read_bytes("vocabulary"));
  average.write_bytes("averaged_steps", join(steps, ","));
  for (const std::string& parameter : first.arrays_in("parameters")) {
    const std::string name = "parameters/" + parameter;
    const Shape shape = first.type_of(name).shape;
    std::vector<float> values(shape.elements());
    std::vector<double> sums(values.size());
    // One file is open at a time, because there may be more than a process can have open.
    for (const FoundCheckpoint& source : sources) {
      Hdf5File::open(source.path).read(name, as_array(values).reshaped(shape));
      std::ranges::transform(sums, values, sums.begin(), std::plus());
    }
    std::ranges::transform(sums, values.begin(), [&](double sum) {
      return static_cast<float>(sum / static_cast<double>(sources.size()));
    });
    average.write(name, as_array(values).reshaped(shape));
  }
  average.close();
  whole.commit();
  log.info("averaged the weights of steps ", join(steps, ", "));
  return path;
}

}  // namespace ringtrain
