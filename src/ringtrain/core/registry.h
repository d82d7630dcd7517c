#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ringtrain/core/error.h"

namespace ringtrain {

/// Entries of one kind, such as models, that users choose by name.
template <class Entry>
class Registry {
 public:
  explicit Registry(std::string kind) : kind_(std::move(kind)) {}

  void add(const std::string& name, Entry entry) {
    if (replaceable_.erase(name) > 0) entries_.erase(name);
    if (!entries_.emplace(name, std::move(entry)).second) {
      refuse("the ", kind_, " ", name, " is registered twice; give one of them another name.");
    }
  }

  /// For a built-in entry whose name a user's folder may have taken before it existed. A later
  /// add() of that name replaces it.
  void add_replaceable(const std::string& name, Entry entry) {
    add(name, std::move(entry));
    replaceable_.insert(name);
  }

  bool contains(const std::string& name) const { return entries_.contains(name); }

  const Entry& at(const std::string& name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) {
      refuse("there is no ", kind_, " named '", name, "'. ", suggestion(name, names()));
    }
    return found->second;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> names;
    names.reserve(entries_.size());
    for (const auto& [name, entry] : entries_) names.push_back(name);
    return names;
  }

 private:
  std::string kind_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> replaceable_;
};

}  // namespace ringtrain
