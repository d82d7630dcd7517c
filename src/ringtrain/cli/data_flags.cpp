#include "ringtrain/cli/data_flags.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "ringtrain/core/foreign_hparams.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/data/dataset_format.h"
#include "ringtrain/io/encoding.h"
#include "ringtrain/io/file_list.h"
#include "ringtrain/tokenizer/vocabulary.h"

namespace ringtrain {
namespace {

/// As with any flag the last value counts, but here the others are noted for a warning.
Flags::Flag& add_file_flag(Flags& flags, DatagenSettings& settings, const std::string& name,
                           Path& path, std::string help) {
  Flags::Flag& flag = flags.add(name, path, std::move(help));
  flag.assign = [assign = flag.assign, name, &path, &settings](const std::string& text) {
    Path before = std::exchange(path, {});
    assign(text);
    if (!before.empty() && before != path)
      settings.replaced_files.emplace_back(name, std::move(before));
  };
  return flag;
}

void add_selection_flags(Flags& flags, const std::string& side, TextSelection& selection,
                         const char* default_column) {
  flags
      .add(side + "_field", selection.field,
           concat("JSONL field of the ", side, "; dots lead into nested objects"))
      .by_default(side == "text" ? side : side + ", or else text");
  flags
      .add(side + "_column", selection.column,
           concat("TSV or CSV column of the ", side,
                  ": a number from 1, or a name in the header row"))
      .by_default(default_column);
}

void add_text_flags(Flags& flags, DatagenSettings& settings) {
  flags.group("Raw text (several files: a folder, a pattern, or a list with commas)");
  const auto add_file = std::bind_front(add_file_flag, std::ref(flags), std::ref(settings));
  add_file("train_source", settings.train_source,
           "For translate_text: source sentences to train on, one per line");
  add_file("train_target", settings.train_target,
           "For translate_text: translations of --train_source, or the same table or JSONL file");
  add_file("dev_source", settings.dev_source,
           "For translate_text: source sentences to evaluate on");
  add_file("dev_target", settings.dev_target, "For translate_text: translations of --dev_source");
  add_file("train_text", settings.train_text,
           "For language models: text to train on. languagemodel_documents also takes chats in "
           "JSONL, and token files");
  add_file("dev_text", settings.dev_text, "For language models: text to evaluate on")
      .by_default("held out from --train_text");
  flags
      .add_path_or_name(
          "tokenizer", settings.tokenizer,
          "Tokenizer to use: that of a Hugging Face model (a folder or a name), or that of a run, "
          "a checkpoint or a data set")
      .by_default("one is learned from the text");
  flags
      .add("vocab_size", settings.vocab_size, {1, Vocabulary::max_size},
           "Number of subword tokens in the vocabulary")
      .by_default("8192, or the size in the problem's name");
  add_encoding_flag(flags, settings.encoding);
  std::vector<std::pair<std::string, std::optional<InputFormat>>> formats{{"auto", std::nullopt}};
  for (const char* name : input_format_names)
    formats.emplace_back(name, static_cast<InputFormat>(formats.size() - 1));
  flags.add_choice("input_format", settings.input_format, formats,
                   "Format of the files; auto decides from each first line");
  add_selection_flags(flags, "text", settings.text, "1");
  add_selection_flags(flags, "source", settings.source, "1");
  add_selection_flags(flags, "target", settings.target, "2, if both sides are in one file");
}

void add_image_flags(Flags& flags, DatagenSettings& settings) {
  flags.group("Raw images, for image_hdf5");
  const auto add_file = std::bind_front(add_file_flag, std::ref(flags), std::ref(settings));
  add_file("train_images", settings.train_images, "HDF5 or IDX file of images to train on");
  add_file("train_labels", settings.train_labels, "File of their labels")
      .by_default("the same file");
  add_file("dev_images", settings.dev_images, "File of images to evaluate on")
      .by_default("images held out from --train_images");
  add_file("dev_labels", settings.dev_labels, "File of their labels").by_default("the same file");
  add_image_array_flags(flags, settings.arrays);
  flags.add("labels_name", settings.arrays.labels_name, "Name of the HDF5 array of labels")
      .by_default("a usual name, or the only array that fits");
  flags.add_choice<std::optional<TargetKind>>(
      "target_kind", settings.target_kind,
      {{"auto", std::nullopt},
       {"classes", TargetKind::classes},
       {"multi_label", TargetKind::multi_label},
       {"regression", TargetKind::regression}},
      "What the labels mean; auto decides from their values");
}

std::vector<int64_t> parse_image_shape(std::string text) {
  const std::string written = text;
  std::ranges::replace(text, 'x', ',');
  std::vector<int64_t> sizes;
  double values = 1;
  for (const std::string& part : split(text, ',')) {
    const int64_t size = sizes.emplace_back(parse_integer(part).value_or(0));
    values *= static_cast<double>(std::max<int64_t>(size, 0));
  }
  if (sizes.size() < 2 || sizes.size() > 3 || values < 1 || values > max_image_bytes) {
    refuse("--image_shape cannot be '", written, "'. Give HEIGHT,WIDTH or HEIGHT,WIDTH,CHANNELS, ",
           "with at most ", grouped(max_image_bytes), " values in all.");
  }
  return sizes;
}

}  // namespace

void add_encoding_flag(Flags& flags, std::string& encoding) {
  flags.add({.name = "encoding",
             .value_name = "NAME",
             .default_text = "UTF-8",
             .help = "Encoding of input text that is not Unicode, such as latin1 or gb18030. "
                     "UTF-8, UTF-16 and UTF-32 are detected",
             .assign = [&encoding](const std::string& name) {
               standard_encoding_name(name);  // Refuses an unknown name before any work is done.
               encoding = name;
             }});
}

void add_image_array_flags(Flags& flags, ArraySelection& selection) {
  flags.add("images_name", selection.images_name, "Name of the HDF5 array of images")
      .by_default("a usual name, or the only array that fits");
  flags.add({.name = "image_shape",
             .value_name = "H,W[,C]",
             .default_text = "the array's own, or a square",
             .help = "Shape of one image, for an array of flat rows. Write C,H,W if the channels "
                     "come first",
             .assign = [&selection](const std::string& text) {
               selection.image_shape = parse_image_shape(text);
             }});
}

Arguments with_text_files_joined(const Arguments& arguments) {
  Arguments joined;
  bool is_list = false;
  for (const std::string& word : arguments) {
    if (word.starts_with('-')) {
      is_list = matches_any(replaced(word.substr(0, word.find('=')), '-', "_"),
                            "__train_text __dev_text");
    } else if (is_list) {
      const size_t sign = joined.back().find('=');
      joined.back() =
          sign == std::string::npos
              ? concat(joined.back(), '=', word)
              : concat(joined.back().substr(0, sign + 1),
                       as_list_item(joined.back().substr(sign + 1)), ',', as_list_item(word));
      continue;
    }
    joined.push_back(word);
  }
  return joined;
}

void add_raw_data_flags(Flags& flags, DatagenSettings& settings) {
  flags.add("tmp_dir", settings.tmp_dir, "Folder of the raw files of a public data set")
      .by_default("under DATA_DIR/raw");
  flags.add("download", settings.download,
            "Download the raw files, the tokenizer or the pretrained model, if they are missing");
  flags.add("mirror", settings.mirror, "URL of a folder to download them from")
      .by_default("RINGTRAIN_MIRROR, or the publisher's site");
  add_text_flags(flags, settings);
  add_image_flags(flags, settings);
}

}  // namespace ringtrain
