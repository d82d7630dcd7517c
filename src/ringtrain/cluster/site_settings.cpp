#include "ringtrain/cluster/site_settings.h"

#include <algorithm>

#include "ringtrain/cluster/installation.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/io/text_stream.h"

namespace ringtrain {
namespace {

const SettingKind& kind_named(const std::string& name, const std::string& origin) {
  std::vector<std::string> names;
  for (const SettingKind& kind : setting_kinds()) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  refuse(origin, origin.empty() ? "" : ": ", "there is no setting '", name, "'. ",
         suggestion(name, names));
}

// Not LineReader, which joins runs of spaces: a path may have them.
std::vector<std::string> lines_of(const Path& file) {
  using namespace std::string_view_literals;
  constexpr size_t max_bytes = 1 << 20;
  TextStream stream(file, std::nullopt, Utf8Converter::OnInvalid::replace);
  std::string text;
  for (std::string part; !(part = stream.read()).empty();) {
    text += part;
    if (text.size() > max_bytes) refuse(file.string(), " is too large to hold settings.");
  }
  // Invalid bytes become NUL, which is harmless in a comment and refused elsewhere. No-break and
  // zero-width spaces come with text that was pasted from a web page.
  for (const auto& [from, to] : {std::pair{"\r\n", "\n"sv},
                                 {"\r", "\n"},
                                 {"\uFFFD", "\0"sv},
                                 {"\u00A0", " "},
                                 {"\u200B", ""},
                                 {"\uFEFF", ""},
                                 {"\x1A", ""}}) {
    text = replaced(std::move(text), from, to);
  }
  return split(text, '\n');
}

bool is_comment(std::string_view text) {
  return text.empty() || text.starts_with('#') || text.starts_with(';');
}

bool is_space(char character) { return character == ' ' || character == '\t'; }

struct Value {
  std::string text;
  bool is_literal = false;  ///< It was in single quotes.
};

// Quotes open at the start or after "=", as in --constraint="a&b"; elsewhere they are text.
Value read_value(std::string_view written, const std::string& origin) {
  Value value;
  for (size_t i = 0; i < written.size(); ++i) {
    const char character = written[i];
    if ((i == 0 || is_space(written[i - 1])) && is_comment(written.substr(i))) break;
    if ((character != '"' && character != '\'') || (i > 0 && written[i - 1] != '=')) {
      value.text += character;
      continue;
    }
    const size_t end = written.find(character, i + 1);
    if (end == std::string_view::npos || !is_comment(trim(written.substr(end + 1)))) {
      refuse(origin, ": quotes must enclose the whole value, which is ", written);
    }
    return {concat(value.text, written.substr(i + 1, end - i - 1)), character == '\''};
  }
  return {std::string(trim(value.text))};
}

// "Data-Dir", "--data_dir" and "data dir" all mean data_dir.
std::string normalized_name(std::string_view written) {
  std::string name = lower_case(trim(written));
  name.erase(0, name.find_first_not_of('-'));
  std::ranges::replace_if(name, [](char letter) { return letter == '-' || letter == ' '; }, '_');
  return name;
}

std::string with_home(const std::string& path) {
  const auto home = path.starts_with("~/") ? environment("HOME") : std::nullopt;
  return home ? *home + path.substr(1) : path;
}

// Replaces $NAME and ${NAME}. Any other dollar is text.
std::string with_variables(const std::string& text, const std::string& origin) {
  std::string result;
  for (size_t i = 0; i < text.size();) {
    const bool braces = text.compare(i, 2, "${") == 0;
    const size_t first = i + (braces ? 2 : 1);
    size_t end = first;
    while (end < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[end])) != 0 || text[end] == '_')) {
      ++end;
    }
    if (text[i] != '$' || end == first || (braces && text[end] != '}')) {
      result += text[i++];
      continue;
    }
    const std::string name = text.substr(first, end - first);
    const std::string value = environment(name.c_str()).value_or("");
    if (value.empty()) {
      refuse(origin, ": $", name, " is not set. Set it, or put a path that really has a $ between ",
             "single quotes.");
    }
    result += value;
    i = end + (braces ? 1 : 0);
  }
  return result;
}

Arguments words_in(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return letter == ',' || is_space(letter); }, ' ');
  Arguments words = split(text, ' ');
  std::erase(words, "");
  return words;
}

}  // namespace

std::vector<Path> SiteSettings::files() {
  const Path name = "ringtrain/settings.conf";
  std::vector<Path> files{installation_prefix() / "etc" / name};
  // The XDG specification says to ignore a relative path.
  if (const Path folder = environment("XDG_CONFIG_HOME").value_or(""); folder.is_absolute()) {
    files.push_back(folder / name);
  } else if (const Path home = environment("HOME").value_or(""); !home.empty()) {
    files.push_back(home / ".config" / name);
  }
  return files;
}

SiteSettings SiteSettings::load() {
  SiteSettings settings;
  for (const Path& file : files()) {
    std::error_code unreachable;
    if (exists(file, unreachable)) settings.read(file);
  }
  for (const SettingKind& kind : setting_kinds()) {
    const auto value = kind.is_for_scripts ? environment(kind.variable().c_str()) : std::nullopt;
    if (value) settings.set(kind.name, *value, kind.variable());
  }
  return settings;
}

SiteSettings::SiteSettings() {
  for (const SettingKind& kind : setting_kinds()) set(kind.name, "", "the default");
}

void SiteSettings::read(const Path& file) {
  std::map<std::string, size_t> first_lines;
  size_t number = 0;
  for (const std::string& whole_line : lines_of(file)) {
    const std::string origin = concat(file.string(), ", line ", ++number);
    const std::string_view line = trim(whole_line);
    if (is_comment(line)) continue;
    const size_t sign = line.find_first_of("=:");
    if (sign == std::string_view::npos) {
      refuse(origin, ": '", line.substr(0, line.find('\0')), "' is not of the form name = value.");
    }
    const std::string name = normalized_name(line.substr(0, sign));
    const Value value = read_value(trim(line.substr(sign + 1)), origin);
    if ((name + value.text).find('\0') != std::string::npos) {
      refuse(origin, ": this is not Unicode text. Save the file as UTF-8.");
    }

    const bool is_list = kind_named(name, origin).form == SettingKind::list;
    const Arguments before = list(name);
    set(name, value.text, origin);
    const auto [first, is_first] = first_lines.try_emplace(name, number);
    if (!is_first && !is_list && before != list(name)) {
      refuse(origin, ": ", name, " has another value on line ", first->second, ". Keep one.");
    }
    entries_[name].has_variables = name == "data_dir" && !value.is_literal;
  }
}

void SiteSettings::set(const std::string& name, const std::string& value,
                       const std::string& origin) {
  const SettingKind& kind = kind_named(name, origin);
  Entry& entry = entries_[name];
  if (kind.form != SettingKind::list || value.empty()) entry = {};
  entry.origin = entry.values.empty() ? origin : concat(entry.origin, "; ", origin);
  const std::string& text = value.empty() ? kind.default_value : value;
  if (text.empty()) return;
  for (const std::string& item : name == "modules" ? words_in(text) : Arguments{text}) {
    try {
      entry.values.push_back(kind.normalize != nullptr ? kind.normalize(item) : item);
    } catch (const InputError& error) {
      refuse(origin, ": ", name, " ", error.what());
    }
  }
}

std::string SiteSettings::value(const std::string& name) const {
  const Entry& found = entry(name);
  std::string text = join(found.values, " ");
  if (found.has_variables) text = with_variables(text, found.origin);
  return name == "data_dir" ? with_home(text) : text;
}

const SiteSettings::Entry& SiteSettings::entry(const std::string& name) const {
  return entries_.at(kind_named(name, "").name);
}

}  // namespace ringtrain
