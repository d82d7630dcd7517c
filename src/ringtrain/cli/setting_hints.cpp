#include "ringtrain/cli/setting_hints.h"

#include <algorithm>

#include "ringtrain/core/quoting.h"
#include "ringtrain/decode/search_settings.h"
#include "ringtrain/models/registry.h"

namespace ringtrain {
namespace {

std::string instruction(const std::string& prefix, const std::string& value) {
  return concat("Write ", shell_quoted(concat("--", prefix, '=', value.empty() ? "VALUE" : value)));
}

bool is_hparam(const std::string& name) {
  return std::ranges::any_of(hparams_sets().names(), [&](const std::string& set) {
    return hparams_sets().at(set).hparams.values().contains(name);
  });
}

/// `place` says where on the command line the flag belongs.
std::optional<std::string> hint_for_training(const std::string& name, const std::string& value,
                                             const char* place) {
  if (name == "seed") return concat(instruction("random_seed", value), place, " instead.");
  // There is a hyperparameter learning_rate, but only tensor2tensor's legacy schedule reads it.
  if (name == "lr" || name == "learning_rate") {
    return concat(instruction("hparams=learning_rate_constant", value), place,
                  " instead.\nThe other factors of learning_rate_schedule, such as warm-up and "
                  "decay, multiply it.\nFor a fixed rate, add "
                  "--hparams=learning_rate_schedule=constant.");
  }
  if (!is_hparam(name)) return std::nullopt;
  return concat(instruction("hparams=" + name, value), place, " instead.",
                name == "batch_size" ? "\nIt counts images or target tokens per rank; "
                                       "global_batch_size sets the total over all ranks."
                                     : "");
}

}  // namespace

std::optional<std::string> hint_for_setting(
    const std::string& name, const std::string& value, const std::string& command,
    const std::function<bool(const std::string&)>& has_flag) {
  if (command == "train") return hint_for_training(name, value, "");
  if (command == "submit") return hint_for_training(name, value, " after 'train'");
  if (name == "seed" && has_flag("random_seed")) {
    return instruction("random_seed", value) + " instead.";
  }
  if (has_flag("decode_hparams") && SearchSettings::defaults(true).values().contains(name)) {
    return instruction("decode_hparams=" + name, value) + " instead.";
  }
  if (name == "batch_size" && has_flag("global_batch_size")) {
    return instruction("global_batch_size", value) + " instead.";
  }
  return std::nullopt;
}

}  // namespace ringtrain
