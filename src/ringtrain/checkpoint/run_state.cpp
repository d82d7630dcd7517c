#include "ringtrain/checkpoint/run_state.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ringtrain/core/error.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/data/dataset_format.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

using TotalsArray = std::array<double, Totals::fields>;
constexpr size_t totals_in_version_1 = 7;

Json features_json(const Features& features) {
  if (const auto* image = std::get_if<ImageFeatures>(&features)) {
    Json json{{"height", image->height},
              {"width", image->width},
              {"channels", image->channels},
              {"classes", image->classes},
              {"floats", image->floats}};
    if (image->target_kind != TargetKind::classes)
      json["target_kind"] = name_of(image->target_kind);
    return json;
  }
  const auto& text = std::get<TextFeatures>(features);
  Json json{{"vocabulary_size", text.vocabulary_size}, {"has_inputs", text.has_inputs}};
  if (text.has_documents) json["has_documents"] = true;
  return json;
}

Features features_from(const Json& json) {
  if (json.contains("classes")) {
    return ImageFeatures{
        json.at("height"),           json.at("width"),
        json.at("channels"),         json.at("classes"),
        json.value("floats", false), target_kind_named(json.value("target_kind", "classes"))};
  }
  return TextFeatures{json.at("vocabulary_size"), json.at("has_inputs"),
                      json.value("has_documents", false)};
}

HParams hparams_from(const Json& json) {
  HParams::Values values;
  for (const auto& [name, value] : json.items()) values[name] = hparam_from(value, name);
  return HParams(std::move(values));
}

Json totals_json(const Totals& totals) {
  const auto fields = std::bit_cast<TotalsArray>(totals);
  const size_t count = totals.targets > 0 ? fields.size() : totals_in_version_1;
  return std::vector(fields.begin(), fields.begin() + count);
}

Totals totals_from(const Json& json) {
  TotalsArray fields{};
  for (size_t i = 0; i < std::clamp(json.size(), totals_in_version_1, fields.size()); ++i) {
    // JSON has no NaN, which is what a skipped step leaves in the loss.
    fields[i] = json.at(i).is_null() ? NAN : json.at(i).get<double>();
  }
  return std::bit_cast<Totals>(fields);
}

std::vector<int64_t> stream_offsets_from(const Json& json) {
  const std::string plan = json.value("batch_plan", "windows");
  if (plan == "windows") return {};
  if (plan != "streams") {
    throw UnusableFile(concat("its batch plan '", printable(plan),
                              "' is unknown to this release. Load a newer ringtrain."));
  }
  auto offsets = json.at("stream_offsets").get<std::vector<int64_t>>();
  if (offsets.empty()) refuse("its settings cannot be read: stream_offsets is empty");
  return offsets;
}

}  // namespace

std::string RunState::json() const {
  Json json{{"problem", problem},
            {"model", model},
            {"hparams_set", hparams_set},
            {"hparams", json_of(hparams.values())},
            {"features", features_json(features)},
            {"data_dir", data_dir.string()},
            {"data_fingerprint", data_fingerprint},
            {"vocabulary_fingerprint", vocabulary_fingerprint},
            {"random_seed", seed},
            {"global_batch_size", global_batch_size},
            {"precision", name_of(precision)},
            {"batch_plan", stream_offsets.empty() ? "windows" : "streams"},
            {"step", step},
            {"epoch", position.epoch},
            {"epoch_offset", position.offset},
            {"unreported_totals", totals_json(unreported)}};
  if (!pretrained.empty()) json["pretrained"] = pretrained;
  if (!frozen_fingerprint.empty()) json["frozen_fingerprint"] = frozen_fingerprint;
  if (!stream_offsets.empty()) json["stream_offsets"] = stream_offsets;
  return to_text(json);
}

RunState RunState::from_json(const std::string& text) {
  try {
    const Json json = parse_json(text, "its settings");
    return {.problem = json.at("problem"),
            .model = json.at("model"),
            .hparams_set = json.at("hparams_set"),
            .hparams = hparams_from(json.at("hparams")),
            .features = features_from(json.at("features")),
            .data_dir = json.at("data_dir").get<std::string>(),
            .data_fingerprint = json.at("data_fingerprint"),
            .vocabulary_fingerprint = json.at("vocabulary_fingerprint"),
            .seed = json.at("random_seed"),
            .global_batch_size = json.at("global_batch_size"),
            .precision = json.at("precision") == "bf16" ? DType::bf16 : DType::fp32,
            .step = json.at("step"),
            .position = {json.at("epoch"), json.at("epoch_offset")},
            .unreported = totals_from(json.at("unreported_totals")),
            .pretrained = json.value("pretrained", ""),
            .frozen_fingerprint = json.value("frozen_fingerprint", ""),
            .stream_offsets = stream_offsets_from(json)};
  } catch (const Json::exception& error) {
    refuse("its settings cannot be read: ", error.what());
  }
}

}  // namespace ringtrain
