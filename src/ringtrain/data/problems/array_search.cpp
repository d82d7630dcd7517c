#include "ringtrain/data/problems/array_search.h"

#include <algorithm>
#include <set>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

using Names = std::vector<std::string>;
using Words = std::set<std::string>;
using Fits = std::function<bool(const NumberArray&)>;

enum class Role : uint8_t { images, labels };

Words split_words() { return {"train", "training", "dev", "val", "valid", "validation", "test"}; }
Words label_words() { return {"labels", "label", "y", "targets", "target"}; }
Words image_words() {
  return {"images", "image", "imgs", "img", "x", "data", "inputs", "features"};
}

/// Splits a word such as "xtrain" or "testlabels" in two, and leaves any other as it is.
Names parts_of(const std::string& word) {
  for (const std::string& part : split_words()) {
    const std::string rest = word.starts_with(part) ? word.substr(part.size())
                             : word.ends_with(part) ? word.substr(0, word.size() - part.size())
                                                    : "";
    if (label_words().contains(rest) || image_words().contains(rest)) return {part, rest};
  }
  return {word};
}

/// "train/X_images" has train, x and images.
Words words_of(const std::string& name) {
  std::string spaced = lower_case(name);
  std::ranges::replace_if(spaced, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  Words words;
  for (const std::string& word : split(spaced, ' '))
    std::ranges::copy(parts_of(word), std::inserter(words, words.end()));
  words.erase("");
  return words;
}

bool has_any(const std::string& name, const Words& wanted) {
  return std::ranges::any_of(words_of(name),
                             [&](const auto& word) { return wanted.contains(word); });
}

/// An empty word stands for a name that says nothing of its split.
bool is_in_split(const std::string& name, const std::string& word) {
  return word.empty() ? !has_any(name, split_words()) : has_any(name, {word});
}

bool is_metadata(const std::string& name) {
  return has_any(name, {"names", "name", "ids", "mean", "std"});
}

std::optional<Role> role_by_name(const std::string& name) {
  if (is_metadata(name)) return std::nullopt;
  if (has_any(name, label_words())) return Role::labels;
  if (has_any(name, image_words())) return Role::images;
  return std::nullopt;
}

/// So that one name finds the array in both splits: "train/ans" and "ans_test" both give "ans".
std::string without_split(std::string name) {
  std::ranges::replace_if(name, [](char one) { return one == '/' || one == '-'; }, '_');
  Names parts = split(name, '_');
  std::erase_if(parts, [](const std::string& part) {
    return part.empty() || split_words().contains(lower_case(part));
  });
  return join(parts, "_");
}

/// One of the two arrays in one file.
class Search {
 public:
  Search(ArrayFile file, Role role, const ArraySelection& selection, const Fits& fits)
      : file_(std::move(file)),
        role_(role),
        given_(role == Role::images ? selection.images_name : selection.labels_name) {
    if (given_.starts_with('/')) given_.erase(0, 1);
    keep([&](const std::string& name) {
      if (name.empty()) return true;
      if (given_.empty()) return role_by_name(name) == role;
      return without_split(name) == without_split(given_) || Path(name).filename() == given_;
    });
    if (!candidates_.empty() || !given_.empty()) return;
    keep([&](const std::string& name) {
      if (role_by_name(name) || is_metadata(name) || has_any(name, {"id", "index", "idx"}))
        return false;
      try {
        return fits(file_.hdf5()->describe_numbers(name));
      } catch (const InputError&) {
        return false;  // It holds something other than numbers.
      }
    });
    const auto is_unlikely = [](const std::string& name) {
      return !has_any(name, {"ans", "class", "classes", "category"});
    };
    if (role == Role::labels && !std::ranges::all_of(candidates_, is_unlikely))
      std::erase_if(candidates_, is_unlikely);
  }

  /// The array, and the first of the words whose split has it.
  std::optional<std::pair<std::string, std::string>> find(const Names& words) const {
    for (const std::string& word : words) {
      Names found = candidates_;
      std::erase_if(found, [&](const std::string& name) { return !is_in_split(name, word); });
      if (std::ranges::count(found, given_) > 0) found = {given_};
      if (found.size() == 1) return std::pair(found[0], word);
      if (found.empty()) continue;
      refuse("cannot tell which array of ", file_.path().string(), " holds the ", noun(), ": ",
             join(found, " or "), ". Name one with --", noun(), "_name.");
    }
    return std::nullopt;
  }

  /// The split that the given name itself is in, or else `usual`.
  Names splits_to_try(const Names& usual) const {
    for (const std::string& word : words_of(given_)) {
      if (split_words().contains(word)) return {word};
    }
    return usual;
  }

  InputArray open(const std::string& name) const { return {file_, name}; }

  [[noreturn]] void refuse_as_missing(const std::string& detail) const {
    constexpr size_t max_listed = 30;
    const Names& all = file_.names();
    const std::string arrays = join(std::span(all).first(std::min(all.size(), max_listed)), ", ");
    refuse("found no ", noun(), given_.empty() ? "" : " named " + given_, " in ",
           file_.path().string(), ", which has ", arrays.empty() ? "no arrays" : arrays,
           ". Name the array with --", noun(), "_name", detail, '.');
  }

 private:
  const char* noun() const { return role_ == Role::images ? "images" : "labels"; }
  void keep(const std::function<bool(const std::string&)>& is_candidate) {
    std::ranges::copy_if(file_.names(), std::back_inserter(candidates_), is_candidate);
  }

  ArrayFile file_;
  Role role_;
  std::string given_;
  Names candidates_;
};

Search image_search(const ArrayFile& file, const ArraySelection& selection) {
  return {file, Role::images, selection, [&](const NumberArray& array) {
            return array.shape.sizes().size() >= 3 || file.names().size() == 1;
          }};
}

/// `words` are the splits to look in, and `flag` is the one that names a file of labels.
LabelledImages with_labels(InputArray images, const ArrayFile& file, bool is_own_file,
                           const Names& words, const char* flag, const ArraySelection& selection) {
  if (file.hdf5() == nullptr && !is_own_file) {
    refuse(images.describe(), " has no labels. Give their file as --", flag, '.');
  }
  const Search search(file, Role::labels, selection, [&](const NumberArray& array) {
    return file.names().size() == 1 ? is_own_file : array.shape.elements() == images.shape()[0];
  });
  const auto found = search.find(words);
  if (!found) search.refuse_as_missing(concat(", or give their file as --", flag));
  return {std::move(images), search.open(found->first), selection.image_shape};
}

std::optional<LabelledImages> find_dev(const DatagenSettings& settings, const ArrayFile& train_file,
                                       const InputArray& train_images) {
  const bool has_own_file = !settings.dev_images.empty();
  const ArrayFile file = has_own_file ? ArrayFile(settings.dev_images) : train_file;
  Names words{"dev", "val", "valid", "validation", "test"};
  if (has_own_file) words.emplace_back("");
  const Search search = image_search(file, settings.arrays);
  const auto found = search.find(words);
  if (!found && (has_own_file || !settings.dev_labels.empty()))
    search.refuse_as_missing(", or give the dev set's file as --dev_images");
  if (!found) return std::nullopt;
  InputArray images = search.open(found->first);
  if (!has_own_file && images.describe() == train_images.describe()) return std::nullopt;

  if (!settings.dev_labels.empty()) {
    words.insert(words.begin(), found->second);
    words.emplace_back("");
    return with_labels(std::move(images), ArrayFile(settings.dev_labels), true, words, "dev_labels",
                       settings.arrays);
  }
  const bool follows_train = !has_own_file && !settings.train_labels.empty();
  return with_labels(std::move(images), follows_train ? ArrayFile(settings.train_labels) : file,
                     false, {found->second}, "dev_labels", settings.arrays);
}

}  // namespace

ImageSplits find_splits(const DatagenSettings& settings) {
  const ArrayFile file(settings.train_images);
  const Names usual{"train", "training", ""};
  const Search search = image_search(file, settings.arrays);
  const auto found = search.find(search.splits_to_try(usual));
  if (!found) search.refuse_as_missing("");
  Names words{found->second};
  const bool has_label_file = !settings.train_labels.empty();
  if (has_label_file) words.insert(words.end(), usual.begin(), usual.end());
  LabelledImages train = with_labels(search.open(found->first),
                                     has_label_file ? ArrayFile(settings.train_labels) : file,
                                     has_label_file, words, "train_labels", settings.arrays);
  return {std::move(train), find_dev(settings, file, search.open(found->first))};
}

LabelledImages find_images(const Path& path, const ArraySelection& selection) {
  const ArrayFile file(path);
  const Search search = image_search(file, selection);
  const auto found =
      search.find(search.splits_to_try({"", "test", "dev", "val", "valid", "validation"}));
  if (!found) search.refuse_as_missing("");
  return {search.open(found->first), std::nullopt, selection.image_shape};
}

}  // namespace ringtrain
