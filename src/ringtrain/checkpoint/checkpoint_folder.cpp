#include "ringtrain/checkpoint/checkpoint_folder.h"

#include <limits>
#include <ranges>

#include "ringtrain/checkpoint/checkpoint.h"
#include "ringtrain/comm/agreement.h"

namespace ringtrain {
namespace {

constexpr std::string_view prefix = "checkpoint-";

// Only rank 0 reads; the others need not even see the folder.
std::optional<FoundCheckpoint> found_by_first_rank(
    Communicator& communicator, const std::function<std::optional<FoundCheckpoint>()>& find) {
  const std::string answer = ask_first_rank(communicator, "finding the checkpoint", [&] {
    const auto found = find();
    return found ? concat(found->path.string(), '\0', found->state.json()) : "";
  });
  if (answer.empty()) return std::nullopt;
  const std::vector<std::string> parts = split(answer, '\0');
  return FoundCheckpoint{parts.at(0), RunState::from_json(parts.at(1))};
}

}  // namespace

Path checkpoint_path(const Path& folder, int64_t step) {
  return folder / concat(prefix, step, ".h5");
}

std::map<int64_t, Path> list_checkpoints(const Path& folder) {
  std::map<int64_t, Path> checkpoints;
  if (!is_directory(folder)) return checkpoints;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string stem = entry.path().stem();
    const auto step =
        stem.starts_with(prefix) ? parse_integer(stem.substr(prefix.size())) : std::nullopt;
    if (step && entry.path() == checkpoint_path(folder, *step)) checkpoints[*step] = entry.path();
  }
  return checkpoints;
}

std::optional<FoundCheckpoint> newest_valid_checkpoint(const Path& folder, Log& log,
                                                       const std::function<void()>& keep_alive) {
  const std::map<int64_t, Path> all = list_checkpoints(folder);
  if (all.empty()) return std::nullopt;
  for (const auto& [step, path] : std::views::reverse(all)) {
    try {
      FoundCheckpoint found{path, inspect_checkpoint(path, keep_alive)};
      if (found.state.step == step) return found;
      throw UnusableFile(
          concat(path.string(), " holds step ", found.state.step, ". Rename it, or move it away."));
    } catch (const UnusableFile&) {
      throw;
    } catch (const InputError& damage) {
      log.warn("skipping the damaged ", path.filename().string(), ":\n", damage.what());
    }
  }
  refuse("every checkpoint in ", folder.string(), " is damaged. Restore one from a backup, or ",
         "start again in another --output_dir.");
}

std::optional<FoundCheckpoint> find_newest_checkpoint(const Path& folder,
                                                      Communicator& communicator, Log& log) {
  return found_by_first_rank(communicator, [&] {
    return newest_valid_checkpoint(folder, log, [&] { communicator.keep_alive(); });
  });
}

FoundCheckpoint find_checkpoint(const Path& file_or_folder, Communicator& communicator, Log& log) {
  const auto keep_alive = [&] { communicator.keep_alive(); };
  return *found_by_first_rank(communicator, [&]() -> FoundCheckpoint {
    if (is_regular_file(file_or_folder))
      return {file_or_folder, inspect_checkpoint(file_or_folder, keep_alive)};
    if (auto found = newest_valid_checkpoint(file_or_folder, log, keep_alive)) return *found;
    refuse("there is no checkpoint at ", file_or_folder.string(),
           exists(file_or_folder / "config.json")
               ? ". It is a Hugging Face model, so give it as --pretrained."
               : ". Give the --output_dir of a training run, or a checkpoint-STEP.h5 in it.");
  });
}

void clear_damaged_files(const Path& folder, int64_t step) {
  for (const auto& [later, path] : list_checkpoints(folder)) {
    if (later > step) rename(path, Path(path) += ".damaged");
  }
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const Path& path = entry.path();
    const std::string name = path.filename();
    if (name.ends_with(".partial") && (name.starts_with(prefix) || name.starts_with("frozen.h5.")))
      remove(path);
  }
}

void prune_checkpoints(const Path& folder, int64_t keep,
                       const std::map<int64_t, double>& dev_losses) {
  if (keep == 0) return;
  const std::map<int64_t, Path> all = list_checkpoints(folder);
  int64_t best = -1;
  double min_loss = std::numeric_limits<double>::infinity();
  for (const auto& [step, loss] : dev_losses) {
    if (!all.contains(step) || !(loss < min_loss)) continue;
    best = step;
    min_loss = loss;
  }
  int64_t surplus = std::ssize(all) - keep;
  for (const auto& [step, path] : all) {
    if (surplus-- > 0 && step != best) remove(path);
  }
}

}  // namespace ringtrain
