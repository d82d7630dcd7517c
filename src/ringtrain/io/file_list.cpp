#include "ringtrain/io/file_list.h"

#include <glob.h>

#include <algorithm>
#include <span>

#include "ringtrain/core/error.h"
#include "ringtrain/core/quoting.h"

namespace ringtrain {
namespace {

constexpr int64_t max_files = 1'000'000;

/// A path that cannot be examined counts as present, so that opening it gives the reason.
bool may_exist(const Path& path) {
  std::error_code error;
  return exists(path, error) || (error && error != std::errc::filename_too_long);
}

std::vector<Path> matches_of(const Path& pattern) {
  if (may_exist(pattern)) return {pattern};
  // glob() takes "**/" for exactly one folder, so each depth gets a pattern of its own.
  if (const size_t at = pattern.string().find("**/"); at != std::string::npos) {
    const std::string rest = pattern.string().substr(at + 3);
    std::vector<Path> paths;
    std::string folders = pattern.string().substr(0, at);
    do {
      std::ranges::copy(matches_of(folders + rest), std::back_inserter(paths));
      folders += "*/";
    } while (!matches_of(folders).empty());
    return paths;
  }
  glob_t found{};
  glob(pattern.c_str(), GLOB_TILDE | GLOB_NOSORT, nullptr, &found);
  const std::span names(found.gl_pathv, found.gl_pathc);
  std::vector<Path> paths(names.begin(), names.end());
  globfree(&found);
  return paths;
}

void refuse_if_too_many(const std::string& flag, const std::vector<Path>& files) {
  if (std::ssize(files) <= max_files) return;
  refuse("--", flag, " names more than ", grouped(max_files), " files. Join them into fewer.");
}

void add_files_in(const std::string& flag, const Path& folder, Subfolders subfolders,
                  std::vector<Path>& files) {
  for (std::filesystem::recursive_directory_iterator entry(folder); entry != end(entry); ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory()) {
      files.push_back(entry->path());
      refuse_if_too_many(flag, files);
    } else if (subfolders == Subfolders::refuse) {
      refuse("--", flag, " names ", folder.string(), ", which has subfolders. Give a pattern for ",
             "the files that you mean, such as '", (folder / "*" / "*.txt").string(), "'.");
    } else if (entry->is_symlink()) {
      refuse("--", flag, " names a folder with the link ", entry->path().string(),
             ", which is not followed. Give a pattern such as '", (folder / "*").string(), "'.");
    }
  }
}

std::vector<Path> files_at(const std::string& flag, const Path& pattern, Subfolders subfolders) {
  std::vector<Path> files;
  const std::vector<Path> matches = matches_of(pattern);
  if (matches.empty()) refuse("--", flag, " names ", pattern.string(), ", which does not exist.");
  for (const Path& path : matches) {
    std::error_code unreadable;
    is_directory(path, unreadable) ? add_files_in(flag, path, subfolders, files)
                                   : files.push_back(path);
  }
  if (files.empty()) refuse("--", flag, " names ", pattern.string(), ", which is an empty folder.");
  std::ranges::sort(files);
  return files;
}

/// A backslash protects a comma in a name.
std::vector<std::string> items_of(const std::string& list) {
  std::vector<std::string> items;
  for (const std::string& part : split(list, ',')) {
    if (items.empty() || !items.back().ends_with('\\')) {
      items.push_back(part);
    } else {
      items.back().back() = ',';
      items.back() += part;
    }
  }
  return items;
}

}  // namespace

std::string as_list_item(const std::string& files) {
  std::error_code unreadable;
  return std::filesystem::exists(files, unreadable) ? replaced(files, ',', "\\,") : files;
}

std::vector<Path> list_files(const std::string& flag, const Path& files, Subfolders subfolders) {
  std::vector<Path> all;
  for (const std::string& part :
       may_exist(files) ? std::vector{files.string()} : items_of(files.string())) {
    std::ranges::copy(files_at(flag, part, subfolders), std::back_inserter(all));
    refuse_if_too_many(flag, all);
  }
  return all;
}

}  // namespace ringtrain
