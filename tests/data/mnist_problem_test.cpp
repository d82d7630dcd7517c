#include "ringtrain/data/problems/mnist_problem.h"

#include "data/loopback_server.h"
#include "data/saved_files.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/io/checksum.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using testing::ElementsAre;
using Names = std::array<std::string, 4>;

class Mnist : public testing::Test {
 protected:
  Mnist() {
    for (size_t file = 0; file < 4; ++file) source.checksums[file] = checksum(contents[file]);
  }

  void save_all(const Path& where, const Names& as, bool packed) const {
    for (size_t file = 0; file < 4; ++file) {
      save(where / as[file], packed ? gzipped(contents[file]) : contents[file]);
    }
  }

  std::map<std::string, std::string> served_under(const std::string& prefix) const {
    std::map<std::string, std::string> files;
    for (size_t file = 0; file < 4; ++file) files[prefix + names[file]] = gzipped(contents[file]);
    return files;
  }

  Dataset generate() const {
    Log log;
    DatasetWriter writer(dataset_path(settings.data_dir, "digits"));
    mnist_problem("", source).generate(settings, writer, log);
    writer.commit();
    return open_dataset(settings.data_dir, "digits");
  }

  const Names names{"train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz",
                    "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"};
  const Names contents{idx_file({3, 1, 2}, "aabbcc"), idx_file({3}, "\7\10\11"),
                       idx_file({2, 1, 2}, "defg"), idx_file({2}, "\1\2")};
  ScopedVariable no_mirror{"RINGTRAIN_MIRROR", std::nullopt};
  ScratchFolder folder;
  Path raw = folder / "raw";
  MnistSource source{.name = "digits"};
  DatagenSettings settings{.data_dir = folder / "data", .tmp_dir = raw};
};

TEST_F(Mnist, TheTestImagesAreTheDevSplit) {
  save_all(raw, names, true);
  const Dataset dataset = generate();
  EXPECT_EQ(dataset.train->size(), 3);
  const auto images = std::get<ImageExamples>(dataset.dev->read(std::vector<int64_t>{0, 1}));
  EXPECT_EQ(images.features, (ImageFeatures{1, 2, 1, 10}));
  EXPECT_THAT(images.pixels, ElementsAre('d', 'e', 'f', 'g'));
  EXPECT_THAT(images.labels, ElementsAre(1, 2));
}

TEST_F(Mnist, FilesAreFoundByAnySpellingAndReadByContent) {
  save_all(raw, names, true);
  const std::string fingerprint = generate().fingerprint;
  const Names unzipped{"train-images.idx3-ubyte", "train-labels.idx1-ubyte",
                       "t10k-images.idx3-ubyte", "t10k-labels.idx1-ubyte"};
  const Names scattered{"MNIST/raw/train-images-idx3-ubyte", "Train_Labels.IDX",
                        "t10k-images-idx3-ubyte/t10k-images-idx3-ubyte", "test-labels.gz"};
  for (const Names& spelling : {names, unzipped, scattered}) {
    for (const bool packed : {false, true}) {
      remove_all(raw);
      save_all(raw, spelling, packed);
      save(raw / ("._" + names[0]), "what macOS adds");
      EXPECT_EQ(generate().fingerprint, fingerprint);
    }
  }
}

TEST_F(Mnist, AnInstalledCopyServesWithoutTmpDir) {
  source.installed = folder / "installed";
  save_all(source.installed, names, true);
  EXPECT_THAT([&] { generate(); }, refuses("no train-images", raw.string(), "--download"));
  settings.tmp_dir.clear();
  EXPECT_EQ(generate().train->size(), 3);
}

TEST_F(Mnist, OfTwoDifferentFilesOnlyThePublishedOneIsChosen) {
  save_all(raw / "MNIST", names, true);
  const std::string fingerprint = generate().fingerprint;
  save(raw / "Fashion" / names[1], idx_file({3}, "\1\1\1"));
  EXPECT_EQ(generate().fingerprint, fingerprint);
  source.checksums[1] = 0;
  EXPECT_THAT([&] { generate(); }, refuses("Fashion/train-labels", "MNIST/train-labels", "differ"));
}

TEST_F(Mnist, AFileThatWasCutShortIsNamedWithTheFix) {
  save_all(raw, names, true);
  for (const std::string& whole : {contents[2], gzipped(contents[2])}) {
    for (size_t length = 2; length < whole.size(); ++length) {
      save(raw / names[2], whole.substr(0, length));
      EXPECT_THAT([&] { generate(); }, refuses(names[2], "cut short", "download or copy it again"));
    }
  }
  EXPECT_TRUE(is_empty(settings.data_dir));
}

TEST_F(Mnist, FilesThatDoNotBelongTogetherAreRefused) {
  const auto generate_with = [&](size_t file, const std::string& content) {
    save_all(raw, names, true);
    save(raw / names[file], content);
    generate();
  };
  EXPECT_THAT([&] { generate_with(1, contents[3]); },
              refuses("it is [2]", "is [3, 1, 2]", "one label"));
  EXPECT_THAT([&] { generate_with(0, contents[1]); }, refuses(names[0], "swapped"));
  EXPECT_THAT([&] { generate_with(2, idx_file({2, 2, 1}, "defg")); }, refuses("2x1", "1x2"));
}

TEST_F(Mnist, DownloadsOnlyOnRequestAndOnlyWhatIsMissing) {
  const LoopbackServer server(served_under("/"));
  source.url = server.url();
  EXPECT_THAT([&] { generate(); }, refuses("--download"));
  EXPECT_EQ(server.requests(), 0);

  settings.download = true;
  EXPECT_EQ(generate().train->size(), 3);
  EXPECT_EQ(server.requests(), 4);
  remove(raw / names[3]);
  generate();
  EXPECT_EQ(server.requests(), 5);
}

TEST_F(Mnist, TheFlagOverrulesTheVariableWhichOverrulesTheDefaultMirror) {
  const LoopbackServer server(served_under("/site/digits/"));
  source.url = server.url() + "/default";
  settings.download = true;
  const ScopedVariable mirror("RINGTRAIN_MIRROR", server.url() + "/site/{name}/");
  settings.mirror = server.url() + "/flag";
  EXPECT_THAT([&] { generate(); }, fails("/flag/train-images", "404", "--mirror"));
  EXPECT_TRUE(is_empty(raw));
  settings.mirror.clear();
  EXPECT_EQ(generate().train->size(), 3);
}

TEST_F(Mnist, AWrongDownloadLeavesNothing) {
  settings.download = true;
  for (const std::string& wrong : {gzipped(contents[0]).substr(0, 20), contents[2]}) {
    const LoopbackServer server(std::map<std::string, std::string>{{"/" + names[0], wrong}});
    settings.mirror = server.url();
    EXPECT_THAT([&] { generate(); }, fails(names[0], "checksum"));
    EXPECT_TRUE(is_empty(raw));
  }
}

TEST_F(Mnist, AnotherDataSetInTheFolderIsNeverTakenSilentlyNorReplaced) {
  save_all(raw, names, true);
  source.checksums[0] = 0;
  testing::internal::CaptureStderr();
  generate();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("differ from the publ"));
  settings.download = true;
  EXPECT_THAT([&] { generate(); }, refuses(names[0], "another --tmp_dir"));
  EXPECT_EQ(read_file(raw / names[0]), gzipped(contents[0]));
}

}  // namespace
}  // namespace ringtrain
