#include "ringtrain/tune/study.h"

#include <algorithm>
#include <utility>

#include "ringtrain/core/version.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

constexpr int64_t format_version = 1;

Json record_json(const Trial& trial) {
  Json json{{"id", trial.id},
            {"state", trial.state_name()},
            {"hparams", json_of(trial.hparams)},
            {"objective", trial.objective ? Json(*trial.objective) : Json()}};
  if (!trial.error.empty()) json["error"] = trial.error;
  if (trial.cause != Trial::Cause::unknown)
    json["cause"] = Trial::cause_names[static_cast<size_t>(trial.cause)];
  if (trial.was_retried) json["retried"] = true;
  if (!trial.handle.empty()) json["handle"] = trial.handle;
  return json;
}

std::optional<Trial> trial_in(const Path& record) {
  try {
    const Json json = parse_json(read_file(record), record.string());
    const auto* state = std::ranges::find(Trial::state_names, json.at("state").get<std::string>());
    if (state == Trial::state_names.end() || concat(json.at("id")) != record.stem())
      return std::nullopt;
    Trial trial{.id = json["id"],
                .state = static_cast<Trial::State>(state - Trial::state_names.begin()),
                .error = json.value("error", ""),
                .handle = json.value("handle", ""),
                .was_retried = json.value("retried", false)};
    const auto* cause = std::ranges::find(Trial::cause_names, json.value("cause", ""));
    if (cause != Trial::cause_names.end())
      trial.cause = static_cast<Trial::Cause>(cause - Trial::cause_names.begin());
    for (const auto& [name, value] : json.at("hparams").items())
      trial.hparams[name] = hparam_from(value, name);
    if (trial.state == Trial::State::completed || !json.at("objective").is_null())
      trial.objective = json.at("objective").get<double>();
    return trial;
  } catch (const Json::exception&) {
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// The settings on which the trials' results depend. The range has the format of a range file.
Json definition_of(const StudyPlan& plan) {
  constexpr std::array type_names{"float", "integer", "discrete", "categorical"};
  Json range = Json::object();
  for (const Dimension& dimension : plan.sampler.dimensions) {
    Json& json =
        range[dimension.name] = {{"type", type_names[static_cast<size_t>(dimension.kind)]}};
    for (const HParams::Value& value : dimension.values) json["values"].push_back(json_of(value));
    if (!dimension.values.empty()) continue;
    json.update({{"min", dimension.least},
                 {"max", dimension.most},
                 {"scale", dimension.scale == Dimension::Scale::log ? "log" : "linear"}});
  }
  Json definition{{"objective", plan.objective},
                  {"maximize", plan.sampler.maximize},
                  {"range", range},
                  {"task", plan.task}};
  for (const auto& [name, value] : plan.conditions) definition[name] = value;
  definition["grid_points"] =
      plan.sampler.kind == Sampler::Kind::grid ? plan.sampler.count_trials() : 0;
  return definition;
}

}  // namespace

Study::Study(StudyPlan plan, Log& log) : plan_(std::move(plan)) {
  const Path file = plan_.folder / "study.json";
  Json saved = exists(file) ? parse_json_or_null(read_file(file)) : Json();
  if (exists(file) && !saved.is_object()) {
    log.warn(file.string(), " is damaged, and is written again from this command's flags.");
    saved = nullptr;
  }
  if (saved.contains("format_version") && saved["format_version"] > format_version) {
    refuse(file.string(), " has format ", saved["format_version"], ", but ringtrain ", version(),
           " reads formats up to ", format_version, ". Load a newer ringtrain.");
  }
  make_folder(plan_.folder / "trials");
  read_trials(log);
  // Convert to text and back, so that the values compare equal to those that were read from the
  // file.
  Json now = Json::parse(to_text(definition_of(plan_)));
  for (const auto& [name, value] : now.items()) {
    if (!saved.contains(name) || saved[name] == value) continue;
    if (has_a_result() || count(Trial::State::running) > 0) {
      refuse("cannot resume the study in ", plan_.folder.string(), ": its ", name, " was ",
             to_text(saved[name]), " and is now ", to_text(value),
             ".\nGive the flags that it began with, or start a new study in another --output_dir.");
    }
    for (const Trial& trial : std::exchange(trials_, {})) set_aside(trial.id);
  }
  now["format_version"] = format_version;
  if (now != saved) write_file(file, to_text(now, 2) + '\n');
}

void Study::read_trials(Log& log) {
  std::vector<Path> records;
  for (const auto& entry : std::filesystem::directory_iterator(plan_.folder / "trials"))
    records.push_back(entry.path());
  for (const Path& record : records) {
    const auto id = parse_integer(record.stem().string());
    if (record.extension() != ".json" || !id) continue;
    if (const auto trial = trial_in(record)) {
      trials_.push_back(*trial);
    } else {
      log.warn(record.string(), " is damaged, so trial ", *id,
               " starts again. Its files are now in set-aside/.");
      set_aside(*id);
    }
  }
  std::ranges::sort(trials_, {}, &Trial::id);
}

void Study::set_aside(int64_t id) const {
  Path place;
  for (int attempt = 1;
       exists(place = plan_.folder / "set-aside" / concat("trial-", id, '-', attempt));)
    ++attempt;
  make_folder(place.parent_path());
  make_folder(folder_of(id));
  rename(folder_of(id), place);
  std::error_code missing;
  rename(record_of(id), place / "record.json", missing);
}

int64_t Study::count(Trial::State state) const {
  return std::ranges::count(trials_, state, &Trial::state);
}

bool Study::is_finished() const {
  return std::ssize(trials_) >= plan_.sampler.count_trials() &&
         std::ranges::all_of(trials_, &Trial::has_ended);
}

const Trial* Study::best() const {
  const double sign = plan_.sampler.maximize ? 1 : -1;
  const Trial* best = nullptr;
  for (const Trial& trial : trials_) {
    if (trial.state != Trial::State::completed) continue;
    if (best == nullptr || sign * *trial.objective > sign * *best->objective) best = &trial;
  }
  return best;
}

Path Study::folder_of(int64_t id) const { return plan_.folder / concat("trial-", id); }
Path Study::record_of(int64_t id) const { return plan_.folder / "trials" / concat(id, ".json"); }

Trial Study::add_trial() {
  int64_t id = 1;
  while (id <= std::ssize(trials_) && trials_[id - 1].id == id) ++id;
  // These files were made with values whose record is lost.
  if (exists(folder_of(id))) set_aside(id);
  Trial trial{id, plan_.sampler.suggest(id, trials_)};
  trials_.insert(trials_.begin() + (id - 1), trial);
  record(trial);
  return trial;
}

void Study::record(const Trial& trial) {
  write_file(record_of(trial.id), to_text(record_json(trial)) + '\n');
  *std::ranges::find(trials_, trial.id, &Trial::id) = trial;
}

std::string Study::json() const {
  Json json{{"objective", plan_.objective},
            {"maximize", plan_.sampler.maximize},
            {"max_trials", plan_.sampler.count_trials()},
            {"best", nullptr},
            {"trials", Json::array()}};
  for (const Trial& trial : trials_) json["trials"].push_back(record_json(trial));
  if (const Trial* found = best()) {
    json["best"] = record_json(*found);
    json["best_hparams"] = found->assignments();
  }
  return to_text(json);
}

}  // namespace ringtrain
