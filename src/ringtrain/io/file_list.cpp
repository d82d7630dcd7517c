#include "ringtrain/io/file_list.h"

#include <glob.h>

#include <algorithm>
#include <span>

#include "ringtrain/core/error.h"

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
  glob_t found{};
  glob(pattern.c_str(), GLOB_TILDE | GLOB_NOSORT, nullptr, &found);
  const std::span names(found.gl_pathv, found.gl_pathc);
  std::vector<Path> paths(names.begin(), names.end());
  globfree(&found);
  return paths;
}

std::vector<Path> files_at(const std::string& flag, const Path& pattern) {
  std::vector<Path> files;
  const std::vector<Path> matches = matches_of(pattern);
  if (matches.empty()) refuse("--", flag, " names ", pattern.string(), ", which does not exist.");
  for (const Path& path : matches) {
    if (std::error_code unreadable; !is_directory(path, unreadable)) {
      files.push_back(path);
      continue;
    }
    for (const auto& entry : std::filesystem::directory_iterator(path)) {
      if (entry.path().filename().string().starts_with('.')) continue;
      if (entry.is_directory()) {
        refuse("--", flag, " names ", path.string(), ", which has subfolders. Give a pattern for ",
               "the files that you mean, such as '", (path / "*" / "*.txt").string(), "'.");
      }
      files.push_back(entry.path());
    }
  }
  if (files.empty()) refuse("--", flag, " names ", pattern.string(), ", which is an empty folder.");
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::vector<Path> list_files(const std::string& flag, const Path& files) {
  std::vector<Path> all;
  for (const std::string& part :
       may_exist(files) ? std::vector{files.string()} : split(files.string(), ',')) {
    std::ranges::copy(files_at(flag, part), std::back_inserter(all));
    if (std::ssize(all) > max_files)
      refuse("--", flag, " names more than ", grouped(max_files), " files. Join them into fewer.");
  }
  return all;
}

}  // namespace ringtrain
