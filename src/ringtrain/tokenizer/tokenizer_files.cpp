#include "ringtrain/tokenizer/tokenizer_files.h"

#include <algorithm>

#include "ringtrain/io/hub.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

constexpr const char* settings_file = "tokenizer_config.json";
constexpr const char* generation_file = "generation_config.json";

Json object_in(const TokenizerFiles& files, const char* name) {
  const auto found = files.texts.find(name);
  if (found == files.texts.end()) return Json::object();
  const std::string place = concat("the ", name, " of ", files.source);
  Json json = parse_large_json(found->second, place);
  if (!json.is_object()) refuse(place, " is not a JSON object. Download or copy it again.");
  return json;
}

std::vector<int64_t> ids_in(const Json& one_or_several) {
  std::vector<int64_t> ids;
  for (const Json& id : one_or_several) {
    if (id.is_number_integer()) ids.push_back(id);
  }
  return ids;
}

/// The text of the added token with this id, or null.
Json added_token(const Json& tokenizer, const std::function<bool(const Json&)>& is_wanted) {
  for (const Json& token : member(tokenizer, "added_tokens")) {
    if (is_wanted(token)) return member(token, "content");
  }
  return {};
}

/// transformers takes these from the model's type and its config.json, which we do not store.
void complete_settings(TokenizerFiles& files, const Json& model) {
  Json settings = object_in(files, settings_file);
  const Json before = settings;
  const std::vector<int64_t> ends = ids_in(member(model, "eos_token_id"));
  if (files.special_token("eos_token").empty()) {
    const Json tokenizer = object_in(files, tokenizer_files[0]);
    Json end = added_token(tokenizer, [](const Json& token) {
      const Json& text = member(token, "content");
      return text == "<|endoftext|>" || text == "<|end_of_text|>";
    });
    if (end.is_null() && !ends.empty()) {
      end =
          added_token(tokenizer, [&](const Json& token) { return member(token, "id") == ends[0]; });
    }
    settings["eos_token"] = end;
  }
  if (!settings.contains("tokenizer_class")) {
    settings["tokenizer_class"] = "PreTrainedTokenizerFast";
    // In transformers 4 that class would add token_type_ids, which these models must not get.
    settings.emplace("model_input_names", Json::array({"input_ids", "attention_mask"}));
    if (member(model, "model_type") == "gpt2") {
      for (const char* name : {"bos_token", "unk_token"}) settings.emplace(name, "<|endoftext|>");
    }
  }
  if (settings != before) files.texts[settings_file] = to_text(settings, 2);
  if (!files.texts.contains(generation_file) && !ends.empty()) files.add_stop_ids(ends);
}

}  // namespace

TokenizerFiles TokenizerFiles::read(const Path& folder_or_file) {
  const bool is_folder = is_directory(folder_or_file);
  const Path main = is_folder ? folder_or_file / tokenizer_files[0] : folder_or_file;
  const Path folder = main.parent_path();
  if (!exists(main)) {
    refuse(folder.string(),
           " has no tokenizer.json. Copy the model's tokenizer there, or write it "
           "with AutoTokenizer's save_pretrained().");
  }
  TokenizerFiles files{{{tokenizer_files[0], read_file(main)}}, main.string()};
  for (const char* name : std::span(tokenizer_files).subspan(1)) {
    if (exists(folder / name)) files.texts[name] = read_file(folder / name);
  }
  // Python's JSON reader does not take a byte-order mark, and exports hand these texts to it.
  for (auto& [name, text] : files.texts) {
    if (text.starts_with("\uFEFF")) text.erase(0, 3);
  }
  const Path model = folder / "config.json";
  complete_settings(files, exists(model) ? parse_json(read_file(model), model.string()) : Json());
  return files;
}

std::string TokenizerFiles::pack() const { return to_text(texts); }

TokenizerFiles TokenizerFiles::unpack(std::string_view packed) {
  TokenizerFiles files;
  const Json json = parse_json(packed, files.source);
  for (const char* name : tokenizer_files) {
    if (member(json, name).is_string()) files.texts[name] = json[name];
  }
  return files;
}

std::string TokenizerFiles::special_token(const char* name) const {
  for (const char* file : {settings_file, "special_tokens_map.json"}) {
    const Json json = object_in(*this, file);
    const Json& token = member(json, name);
    const Json& text = token.is_object() ? member(token, "content") : token;
    if (text.is_string()) return text;
  }
  return "";
}

std::vector<int64_t> TokenizerFiles::stop_ids() const {
  return ids_in(member(object_in(*this, generation_file), "eos_token_id"));
}

void TokenizerFiles::add_stop_ids(const std::vector<int64_t>& ids) {
  std::vector<int64_t> all = stop_ids();
  for (const int64_t id : ids) {
    if (std::ranges::count(all, id) == 0) all.push_back(id);
  }
  Json json = object_in(*this, generation_file);
  json.erase("_from_model_config");  // Otherwise transformers would prefer config.json's ids.
  json["eos_token_id"] = all;
  texts[generation_file] = to_text(json, 2);
}

std::string TokenizerFiles::chat_template() const {
  if (const auto file = texts.find("chat_template.jinja"); file != texts.end()) return file->second;
  const Json settings = object_in(*this, settings_file);
  const Json& templates = member(settings, "chat_template");
  if (templates.is_string()) return templates;
  for (const Json& named : templates) {
    if (member(named, "name") == "default" && member(named, "template").is_string()) {
      return named["template"];
    }
  }
  return "";
}

}  // namespace ringtrain
