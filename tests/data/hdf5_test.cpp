#include "ringtrain/io/hdf5.h"

#include <sys/resource.h>

#include <csignal>
#include <future>
#include <numeric>

#include "ringtrain/io/checksum.h"
#include "ringtrain/io/hdf5_calls.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

using testing::ElementsAre;

template <class Element>
Tensor view(const std::vector<Element>& elements, Shape shape) {
  return Tensor::borrow(elements.data(), dtype_of<Element>(), shape);
}

TEST(Checksum, IsXxh3WhereverThePiecesEnd) {
  EXPECT_EQ(Checksum().text(), "2d06800538d394c2");
  EXPECT_EQ(Checksum().add("ring").add("train").value(), checksum("ringtrain"));
  EXPECT_EQ(hexadecimal(0xAB), "00000000000000ab");
}

class Hdf5 : public testing::Test {
 protected:
  ScratchFolder folder;
  Path path = folder / "file.h5";
};

TEST_F(Hdf5, ReadsBackArraysAndAttributes) {
  std::vector<float> weights(700'001);
  std::iota(weights.begin(), weights.end(), 0.0F);
  Hdf5File file = Hdf5File::create(path);
  file.write("parameters/dense/weight", view(weights, {700'001}));
  file.write("parameters/bias", view(weights, {2, 3}));
  file.write("empty", view(weights, {0, 3}));
  file.write_bytes("blob", std::string("a\0b", 3));
  file.write_bytes("nothing", "");
  file.set_integer("step", int64_t{1} << 40);
  file.set_real("loss", 0.1);
  file.set_text("name", "größe");
  file.set_text("blank", "");
  file.close();

  file = Hdf5File::open(path);
  EXPECT_THAT(file.arrays_in("parameters"), ElementsAre("bias", "dense/weight"));
  EXPECT_THAT(file.arrays_in("no/such/group"), ElementsAre());
  EXPECT_EQ(file.type_of("parameters/bias"), (ArrayType{DType::fp32, {2, 3}}));
  EXPECT_TRUE(file.read_vector<float>("parameters/dense/weight") == weights);
  EXPECT_THAT(file.read_vector<float>("empty"), ElementsAre());
  EXPECT_EQ(file.read_bytes("blob"), std::string("a\0b", 3));
  EXPECT_EQ(file.read_bytes("nothing"), "");
  EXPECT_EQ(file.integer("step"), int64_t{1} << 40);
  EXPECT_EQ(file.real("loss"), 0.1);
  EXPECT_EQ(file.text("name"), "größe");
  EXPECT_EQ(file.text("blank"), "");
  EXPECT_FALSE(file.has_attribute("epoch"));
}

TEST_F(Hdf5, AppendsRowsAndReadsARange) {
  Hdf5File file = Hdf5File::create(path);
  file.append("a/rows", view<int32_t>({1, 2, 3, 4}, {2, 2}));
  file.append("a/rows", view<int32_t>({}, {0, 2}));
  file.append("a/rows", view<int32_t>({5, 6, 7, 8, 9, 10}, {3, 2}));
  file.close();

  const std::vector<int32_t> rows(6);
  file = Hdf5File::open(path);
  file.read_rows("a/rows", 1, view(rows, {3, 2}));
  EXPECT_THAT(rows, ElementsAre(3, 4, 5, 6, 7, 8));
  EXPECT_THAT([&] { file.read_rows("a/rows", 3, view(rows, {3, 2})); }, refuses("from row 3"));
}

TEST_F(Hdf5, NamesTheFileAndTheCause) {
  EXPECT_THAT([&] { Hdf5File::open(path); }, refuses("file.h5", "No such file"));
  EXPECT_THAT([&] { Hdf5File::create(folder / "no/file.h5"); }, fails("file.h5", "No such file"));
  write_file(path, "not HDF5");
  EXPECT_THAT([&] { Hdf5File::open(path); }, refuses("file.h5", "of another kind"));

  Hdf5File file = Hdf5File::create(path);
  file.write_bytes("bytes", "abc");
  file.set_text("name", "x");
  file.close();
  file = Hdf5File::open(path);
  EXPECT_THAT([&] { file.read_bytes("a/b"); }, refuses("a/b in", "file.h5", "no such array"));
  EXPECT_THAT([&] { file.read_vector<float>("bytes"); }, refuses("uint8", "fp32"));
  EXPECT_THAT([&] { file.integer("step"); }, refuses("step in", "no such attribute"));
  EXPECT_THAT([&] { file.integer("name"); }, refuses("another type"));
}

TEST_F(Hdf5, NoticesAChunkThatWasZeroedWithItsChecksum) {
  const std::string content(100, 'x');
  Hdf5File file = Hdf5File::create(path);
  file.write_bytes("bytes", content);
  file.close();
  std::string stored = read_file(path);
  stored.replace(stored.find(content), 104, 104, '\0');
  write_file(path, stored);
  EXPECT_THAT([&] { Hdf5File::open(path).read_bytes("bytes"); }, refuses("damaged"));
}

/// Fills the disk at every stage of writing, and then checks that HDF5 still works.
void write_until_there_is_room(const Path& path) {
  std::signal(SIGXFSZ, SIG_IGN);
  const std::string content(3000, 'x');
  for (rlimit limit{0, RLIM_INFINITY};; limit.rlim_cur += 211) {
    setrlimit(RLIMIT_FSIZE, &limit);
    try {
      AtomicFile destination(path);
      Hdf5File file = Hdf5File::create(destination.temporary());
      file.write_bytes("a/whole", content);
      for (int piece = 0; piece < 3; ++piece) {
        file.append("b/grown", Tensor::borrow(content.data(), DType::uint8, {1000}));
      }
      file.set_integer("step", 1);
      file.close();
      destination.commit();
      require(limit.rlim_cur > 6000 && Hdf5File::open(path).read_bytes("b/grown") == content,
              "misread");
      return;
    } catch (const Error& error) {
      if (std::string_view(error.what()).find("File too large") == std::string_view::npos) throw;
    }
  }
}

TEST_F(Hdf5, ReportsAFullDiskAndExitsQuietly) {
  EXPECT_EXIT((write_until_there_is_room(path), std::exit(0)), testing::ExitedWithCode(0), "^$");
}

// A thread-safe build of HDF5 would hide a missing lock from a test that only runs threads.
TEST_F(Hdf5, CallsAndTheDestructorWaitForTheLibrarysLock) {
  const auto waits = [](const std::function<void()>& call) {
    auto lock = lock_hdf5();
    const auto done = std::async(std::launch::async, call);
    const auto status = done.wait_for(std::chrono::milliseconds(30));
    lock.unlock();
    return status == std::future_status::timeout;
  };
  std::optional<Hdf5File> file;
  EXPECT_TRUE(waits([&] { file = Hdf5File::create(folder / "locked.h5"); }));
  EXPECT_TRUE(waits([&] { file->write_bytes("text", "abc"); }));
  EXPECT_TRUE(waits([&] { EXPECT_EQ(file->read_bytes("text"), "abc"); }));
  EXPECT_TRUE(waits([&] { file.reset(); }));
}

}  // namespace
}  // namespace ringtrain
