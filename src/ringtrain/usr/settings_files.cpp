#include "ringtrain/usr/settings_files.h"

#include <algorithm>
#include <list>

#include "ringtrain/io/json.h"
#include "ringtrain/io/line_reader.h"
#include "ringtrain/models/ranges.h"
#include "ringtrain/models/registry.h"

namespace ringtrain {
namespace {

struct SettingsFile {
  std::string name;
  Path path;
  Json content;
};

Json read_json(const Path& path) {
  constexpr size_t max_bytes = 1 << 20;
  LineReader lines(path);
  std::string text;
  while (const auto line = lines.next()) {
    text += *line + (lines.line_continues() ? ' ' : '\n');
    if (text.size() > max_bytes) refuse(path.string(), " is over 1 MiB, too long for settings.");
  }
  return parse_json(text, path.string(), /*allow_comments=*/true);
}

void check_keys(const Json& object, const std::vector<std::string>& known) {
  if (!object.is_object()) refuse("expected an object with the keys ", join(known, ", "), '.');
  for (const auto& [key, value] : object.items()) {
    if (std::ranges::count(known, key) == 0) {
      refuse("there is no key '", key, "' here. ", suggestion(key, known));
    }
  }
}

const Json& object_at(const Json& parent, const char* key) {
  if (!parent.contains(key) || !parent[key].is_object()) {
    refuse("it needs \"", key, "\": {...}, with a hyperparameter's name for each key.");
  }
  return parent[key];
}

std::string text_at(const Json& object, const char* key, const std::string& if_missing = "") {
  if (!object.contains(key)) return if_missing;
  if (!object[key].is_string()) refuse('"', key, "\" must be text in quotes.");
  return object[key];
}

void add_set(const SettingsFile& file) {
  check_keys(file.content, {"base", "summary", "hparams"});
  const std::string base = text_at(file.content, "base");
  if (base.empty()) refuse(R"(a set needs "base" and "hparams", and a range needs "range".)");
  HParamsSet set = hparams_sets().at(base);
  set.summary = text_at(file.content, "summary",
                        concat(base, ", changed by ", file.path.filename().string()));
  for (const auto& [name, value] : object_at(file.content, "hparams").items()) {
    set.hparams.set(name, to_string(hparam_from(value, name)));
  }
  hparams_sets().add(file.name, set);
}

Dimension dimension_from(const std::string& name, const Json& json) {
  check_keys(json, {"type", "min", "max", "scale", "values"});
  const std::string type = text_at(json, "type");
  if (type == "discrete" || type == "categorical") {
    check_keys(json, {"type", "values"});
    if (!json.contains("values") || !json["values"].is_array())
      refuse(name, " needs \"values\": [...].");
    std::vector<HParams::Value> values;
    for (const Json& value : json["values"]) values.push_back(hparam_from(value, name));
    return type == "discrete" ? Dimension::discrete(name, values)
                              : Dimension::categorical(name, values);
  }
  if (type != "float" && type != "integer") {
    refuse("the \"type\" of ", name, " must be float, integer, discrete or categorical.");
  }
  check_keys(json, {"type", "min", "max", "scale"});
  const std::string scale_name = text_at(json, "scale", "linear");
  if (scale_name != "linear" && scale_name != "log")
    refuse("the \"scale\" of ", name, " must be linear or log.");
  const auto scale = scale_name == "log" ? Dimension::Scale::log : Dimension::Scale::linear;
  const auto bound = [&](const char* key, auto parse) {
    const auto number = parse(json.contains(key) ? to_string(hparam_from(json[key], name)) : "");
    if (!number)
      refuse(name, " needs \"", key, "\", a ", type == "float" ? "" : "whole ", "number.");
    return *number;
  };
  if (type == "float")
    return Dimension::real(name, bound("min", parse_real), bound("max", parse_real), scale);
  return Dimension::integer(name, bound("min", parse_integer), bound("max", parse_integer), scale);
}

void add_range(const SettingsFile& file) {
  check_keys(file.content, {"summary", "range"});
  HParamsRange range{text_at(file.content, "summary", "From " + file.path.filename().string())};
  for (const auto& [name, json] : object_at(file.content, "range").items()) {
    range.dimensions.push_back(dimension_from(name, json));
  }
  if (range.dimensions.empty()) refuse("its \"range\" is empty; give it a hyperparameter to vary.");
  hparams_ranges().add(file.name, range);
}

void add(const SettingsFile& file) {
  try {
    file.content.contains("range") ? add_range(file) : add_set(file);
  } catch (const InputError& error) {
    refuse(file.path.string(), ": ", error.what());
  }
}

}  // namespace

void register_settings_files(std::span<const Path> files) {
  std::list<SettingsFile> waiting;
  for (const Path& path : files) waiting.push_back({path.stem(), path, read_json(path)});
  const auto is_ready = [&](const SettingsFile& file) {
    return !file.content.contains("base") ||
           std::ranges::none_of(waiting, [&](const SettingsFile& other) {
             return &other != &file && file.content["base"] == other.name;
           });
  };
  while (!waiting.empty()) {
    const auto next = std::ranges::find_if(waiting, is_ready);
    if (next == waiting.end()) {
      refuse(waiting.front().path.string(), ": following \"base\" from here leads in a circle.");
    }
    add(*next);
    waiting.erase(next);
  }
}

void register_if_file(const std::string& name) {
  if (!lower_case(name).ends_with(".json")) return;
  if (!hparams_sets().contains(name) && !hparams_ranges().contains(name))
    add({name, name, read_json(name)});
}

}  // namespace ringtrain
