#include "ringtrain/report/run_history.h"

#include <cmath>
#include <set>

#include "ringtrain/core/quoting.h"
#include "ringtrain/io/json.h"
#include "ringtrain/train/output/folder_claim.h"

namespace ringtrain {
namespace {

std::string text_of(const Json& value) {
  if (value.is_string()) return value;
  if (!value.is_array()) return to_text(value);
  std::set<std::string> distinct;
  for (const Json& item : value) distinct.insert(text_of(item));
  constexpr size_t max_shown = 4;
  std::vector<std::string> shown(distinct.begin(),
                                 std::next(distinct.begin(), std::min(distinct.size(), max_shown)));
  if (distinct.size() > max_shown)
    shown.push_back(concat("and ", distinct.size() - max_shown, " more"));
  return join(shown, "; ");
}

RunHistory::Facts facts_in(const Json& object) {
  RunHistory::Facts facts;
  for (const auto& [name, value] : object.items()) {
    if (!value.is_object()) facts[name] = text_of(value);
  }
  return facts;
}

std::string command_line_in(const Json& object) {
  return shell_words(object.at("command_line").get<std::vector<std::string>>());
}

void add_line(RunHistory& run, const Json& line) {
  // A kill cut this line short.
  if (!line.contains("step") || !line["step"].is_number()) return;
  const bool eval = line.value("split", Json()) == "eval";
  for (const auto& [name, value] : line.items()) {
    if (!value.is_number() && !value.is_null()) continue;
    (eval ? run.eval : run.train)[name].push_back(
        {line["step"], value.is_null() ? NAN : value.get<double>()});
  }
  if (line.contains("confusion")) line["confusion"].get_to(run.confusion);
}

}  // namespace

RunHistory::RunHistory(const Path& folder) : name(folder.string()) {
  if (std::error_code missing; !exists(folder / "run.json", missing)) {
    refuse(folder.string(), " has no run.json. Give the --output_dir of a training run.");
  }
  try {
    const Json record = parse_json(read_file(folder / "run.json"), (folder / "run.json").string());
    settings = facts_in(record);
    for (const char* shown_apart : {"command_line", "earlier_settings", "state", "reason"})
      settings.erase(shown_apart);
    state = record.value("state", "unknown");
    reason = record.value("reason", "");
    if (state == "running" && !has_live_claim(folder)) {
      state = "killed";
      reason =
          "The job ended without recording why. It was killed, its node failed, or the disk "
          "was full. Run the same command to resume.";
    }
    for (const Json& period : record.value("earlier_settings", Json::array())) {
      earlier_command_lines.emplace_back(period.at("last_step"), command_line_in(period));
    }
    hparams = facts_in(record.at("hparams"));
    versions = facts_in(record.at("versions"));
    command_line = command_line_in(record);
    for_each_log_line(folder / "metrics.jsonl",
                      [&](std::string_view line) { add_line(*this, parse_json_or_null(line)); });
  } catch (const Json::exception& error) {
    refuse("run.json or metrics.jsonl in ", folder.string(),
           " is not as ringtrain wrote it: ", error.what());
  }
}

}  // namespace ringtrain
