#include "ringtrain/data/dataset.h"

#include <cmath>
#include <numeric>

#include "data/saved_files.h"
#include "ringtrain/data/dataset_format.h"
#include "ringtrain/data/dataset_writer.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

using testing::ElementsAre;

constexpr ImageFeatures small_images{.height = 2, .width = 3, .channels = 1, .classes = 10};

/// Everything that a data set gives, to compare with another's.
std::string content_of(const Dataset& dataset) {
  std::string content = dataset.fingerprint + dataset.vocabulary;
  for (Split* split : {dataset.train.get(), dataset.dev.get()}) {
    for (const auto [inputs, targets] : split->sizes(0, split->size())) {
      content += concat(inputs, ',', targets, ' ');
    }
    std::vector<int64_t> ids(split->size());
    std::iota(ids.begin(), ids.end(), 0);
    content += concat(checksum_of(split->read(ids)), ' ', split->count_longer_than(2), ' ');
  }
  return content;
}

class StoredDataset : public testing::Test {
 protected:
  /// Example i is filled with its own number.
  void write_images(int64_t count, ImageFeatures features = small_images) const {
    DatasetWriter writer(path);
    writer.start(features);
    for (int64_t id = 0; id <= count; ++id) {
      writer.add_image(id < count ? SplitName::train : SplitName::dev,
                       std::vector(bytes_per_image(features), static_cast<uint8_t>(id + 1)),
                       static_cast<int32_t>(id % 10));
    }
    writer.commit();
  }

  /// Example i has i % 3 inputs and one target, all the token i + 2.
  void write_text(int32_t count) const {
    DatasetWriter writer(path);
    writer.start(TextFeatures{.vocabulary_size = count + 3, .has_inputs = true});
    for (int32_t id = 0; id <= count; ++id) {
      writer.add_text(id < count ? SplitName::train : SplitName::dev, std::vector(id % 3, id + 2),
                      std::vector{id + 2});
    }
    writer.commit();
  }

  Dataset open() const { return open_dataset(folder.path(), "toy"); }

  void expect_damage_is_never_misread() const {
    const std::string whole = read_file(path);
    const std::string content = content_of(open());
    const Features features = open().features;
    const auto is_refused = [&](const std::string& bytes) {
      save(path, bytes);
      try {
        const Dataset dataset = open();
        EXPECT_EQ(content_of(dataset), content);
        EXPECT_TRUE(dataset.features == features);
        return false;
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), testing::AllOf(testing::HasSubstr("toy.h5"),
                                                 testing::HasSubstr("ringtrain datagen")));
        return true;
      }
    };
    RandomStream random(4);
    int refused = 0;
    for (int trial = 0; trial < 300; ++trial) {
      const size_t at = random.below(whole.size());
      EXPECT_TRUE(is_refused(whole.substr(0, at)));
      std::string flipped = whole;
      flipped[at] = static_cast<char>(flipped[at] ^ 1 << random.below(8));
      refused += is_refused(flipped) ? 1 : 0;
      std::string zeroed = whole;
      std::fill_n(&zeroed[at], std::min<size_t>(64, whole.size() - at), '\0');
      is_refused(zeroed);
    }
    EXPECT_GT(refused, 100);  // The others hit space that is not in use.
  }

  ScratchFolder folder;
  Path path = dataset_path(folder.path(), "toy");
};

TEST_F(StoredDataset, GivesImagesInTheOrderAskedFor) {
  write_images(2048);
  const Dataset dataset = open();
  EXPECT_TRUE(dataset.features == Features(small_images));
  EXPECT_EQ(dataset.train->size(), 2048);
  EXPECT_EQ(dataset.dev->size(), 1);
  const auto images = std::get<ImageExamples>(dataset.train->read(std::vector<int64_t>{1025, 3}));
  EXPECT_THAT(images.ids, ElementsAre(1025, 3));
  EXPECT_THAT(images.labels, ElementsAre(5, 3));
  EXPECT_THAT(images.pixels, ElementsAre(2, 2, 2, 2, 2, 2, 4, 4, 4, 4, 4, 4));
  EXPECT_THAT(std::get<ImageExamples>(dataset.train->read({})).labels, ElementsAre());
}

TEST_F(StoredDataset, GivesTextAndItsSizesAcrossBlocks) {
  write_text(2100);
  const Dataset dataset = open();
  const auto text =
      std::get<TextExamples>(dataset.train->read(std::vector<int64_t>{2099, 0, 1024}));
  EXPECT_THAT(text.inputs.tokens, ElementsAre(2101, 2101, 1, 1, 1026, 1));
  EXPECT_THAT(text.inputs.offsets, ElementsAre(0, 3, 4, 6));
  EXPECT_THAT(text.targets.tokens, ElementsAre(2101, 1, 2, 1, 1026, 1));
  EXPECT_THAT(dataset.train->sizes(1023, 2),
              ElementsAre(testing::FieldsAre(1, 2), testing::FieldsAre(2, 2)));
  EXPECT_EQ(dataset.train->count_longer_than(2), 700);
  EXPECT_EQ(dataset.train->count_longer_than(0), 0);
}

TEST_F(StoredDataset, KeepsOneWindowInMemoryAndNoMore) {
  const ImageFeatures block_each{.height = 400, .width = 400, .channels = 1, .classes = 10};
  write_images(window_blocks + 1, block_each);
  const Dataset dataset = open();
  const auto read = [&](int64_t id) { dataset.train->read(std::vector{id}); };
  for (int64_t id = 0; id <= window_blocks; ++id) read(id);

  std::filesystem::resize_file(path, 0);
  for (int64_t id = 1; id <= window_blocks; ++id) EXPECT_NO_THROW(read(id));
  EXPECT_THAT([&] { read(0); }, refuses("damaged"));
}

TEST_F(StoredDataset, TheFingerprintFollowsTheContent) {
  const auto fingerprint = [&](int64_t count, ImageFeatures features) {
    write_images(count, features);
    return open().fingerprint;
  };
  EXPECT_EQ(fingerprint(5, small_images), fingerprint(5, small_images));
  EXPECT_NE(fingerprint(5, small_images), fingerprint(6, small_images));
  EXPECT_NE(fingerprint(5, small_images), fingerprint(5, {3, 2, 1, 10}));
}

TEST_F(StoredDataset, DamagedImagesAreRefusedOrReadRight) {
  write_images(20);
  expect_damage_is_never_misread();
}

TEST_F(StoredDataset, DamagedTextIsRefusedOrReadRight) {
  write_text(20);
  expect_damage_is_never_misread();
}

TEST_F(StoredDataset, MissingForeignAndNewerFilesAreRefusedByName) {
  EXPECT_THAT([&] { open_dataset(folder.path(), "image_mnist"); },
              refuses("ringtrain datagen --problem=image_mnist --data_dir="));
  Hdf5File::create(path).close();
  EXPECT_THAT([&] { open(); }, refuses("toy.h5 is not a ringtrain data set"));
  Hdf5File file = Hdf5File::create(path);
  file.set_text("format", dataset_format);
  file.set_integer("version", 4);
  file.close();
  EXPECT_THAT([&] { open(); }, refuses("format version 4", "newer ringtrain"));
}

TEST_F(StoredDataset, FloatTargetsComeBackFromEveryBlock) {
  const ImageFeatures features{1, 1, 1, 2, /*floats=*/true, TargetKind::regression};
  DatasetWriter writer(path);
  writer.start(features);
  for (int id = 0; id <= 2500; ++id) {
    const auto value = static_cast<float>(id);
    writer.add_image(id < 2500 ? SplitName::train : SplitName::dev, std::array{value},
                     std::array{value / 2, -value});
  }
  writer.commit();
  const auto images =
      std::get<ImageExamples>(open().train->read(std::vector<int64_t>{2499, 3, 1024}));
  EXPECT_EQ(images.features, features);
  EXPECT_THAT(images.targets, ElementsAre(1249.5, -2499, 1.5, -3, 512, -1024));
  EXPECT_THAT(images.labels, ElementsAre());
}

TEST_F(StoredDataset, TargetsThatDoNotFitTheFeaturesAreRefused) {
  const auto add = [&](TargetKind kind, const auto& targets) {
    DatasetWriter writer(path);
    writer.start(ImageFeatures{1, 1, 1, 2, false, kind});
    writer.add_image(SplitName::dev, std::vector<uint8_t>{7}, targets);
  };
  using Floats = std::vector<float>;
  EXPECT_THAT([&] { add(TargetKind::classes, Floats{0, 1}); }, fails("target_kind is classes"));
  EXPECT_THAT([&] { add(TargetKind::regression, 1); }, fails("adds a class label"));
  EXPECT_THAT([&] { add(TargetKind::regression, Floats{1}); }, fails("1 target. Give 2"));
  EXPECT_THAT([&] { add(TargetKind::regression, Floats{1, NAN}); },
              refuses("dev example 0", "not finite"));
  EXPECT_THAT([&] { add(TargetKind::multi_label, Floats{1, 2}); }, refuses("2 is outside 0 to 1"));
}

TEST_F(StoredDataset, BadExamplesLeaveTheOldFileAndNothingElse) {
  write_images(5);
  EXPECT_THAT([&] { write_images(5, {2, 3, 1, 4}); }, refuses("label 4 is outside 0 to 3"));
  EXPECT_THAT([&] { write_images(0); }, refuses("no train examples"));
  EXPECT_EQ(open().train->size(), 5);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace ringtrain
