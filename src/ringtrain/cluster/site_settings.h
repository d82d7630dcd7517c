#pragma once

#include <map>
#include <span>

#include "ringtrain/core/process.h"

namespace ringtrain {

/// A setting that may appear in a settings file, or as a flag of `submit`.
struct SettingKind {
  enum Form : uint8_t { text, boolean, list };

  std::string name;
  std::string help;
  /// Returns a value's canonical spelling, or refuses it. The message continues a sentence that
  /// begins with the setting's name.
  std::string (*normalize)(const std::string& value) = nullptr;
  Form form = text;
  std::string default_value;
  /// The batch scripts read this setting as RINGTRAIN_NAME, so the environment may set it too.
  bool is_for_scripts = false;

  /// It is a flag of `doctor`, and not of `submit`.
  bool is_threshold() const { return name.starts_with("min_"); }
  std::string variable() const;
};

std::span<const SettingKind> setting_kinds();

/// How jobs are submitted on this cluster, by this user.
class SiteSettings {
 public:
  /// The site's file and then the user's. Either may be missing.
  static std::vector<Path> files();
  /// The defaults, overridden by files() and then by the environment.
  static SiteSettings load();

  /// The defaults.
  SiteSettings();

  /// Reads the "name = value" lines of a file, in any Unicode encoding and with any line endings.
  void read(const Path& file);
  /// Replaces a value, or adds to a list. An empty value restores the default.
  void set(const std::string& name, const std::string& value, const std::string& origin);

  /// Empty if there is none. A boolean is "true" or "false".
  std::string value(const std::string& name) const;
  const Arguments& list(const std::string& name) const { return entry(name).values; }
  const std::string& origin(const std::string& name) const { return entry(name).origin; }

 private:
  struct Entry {
    Arguments values;
    std::string origin;
    /// Variables are expanded on use, so that a value which is overridden cannot fail.
    bool has_variables = false;
  };

  const Entry& entry(const std::string& name) const;

  std::map<std::string, Entry> entries_;
};

}  // namespace ringtrain
