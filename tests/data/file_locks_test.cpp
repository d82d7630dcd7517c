#include <fcntl.h>
#include <hdf5.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>

#include "ringtrain/io/hdf5.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace {

int lock_error = ENOLCK;

int fail_to_lock() {
  errno = lock_error;
  return -1;
}

}  // namespace

// These two take the C library's place in this program, as a file system without locks would.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int flock(int /*descriptor*/, int /*operation*/) noexcept { return fail_to_lock(); }

extern "C" int fcntl(int descriptor, int command, ...) {
  for (const int locking : {F_SETLK, F_SETLKW, F_OFD_SETLK, F_OFD_SETLKW}) {
    if (command == locking) return fail_to_lock();
  }
  va_list arguments;
  va_start(arguments, command);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  return static_cast<int>(syscall(SYS_fcntl, descriptor, command, argument));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace ringtrain {
namespace {

constexpr const char* locking_variable = "HDF5_USE_FILE_LOCKING";

/// HDF5 reads its variable once, so each of these runs in a new process.
class FileLocks : public testing::Test {
 protected:
  FileLocks() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

bool round_trips() {
  const ScratchFolder folder;
  for (const int error : {ENOLCK, ENOSYS, 524}) {
    lock_error = error;
    Hdf5File file = Hdf5File::create(folder / "file.h5");
    file.set_integer("error", error);
    file.close();
    if (Hdf5File::open(folder / "file.h5").integer("error") != error) return false;
  }
  return true;
}

bool plain_hdf5_creates_a_file() {
  const ScratchFolder folder;
  return H5Fcreate((folder / "file.h5").c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT) >= 0;
}

TEST_F(FileLocks, TheirFailureStopsPlainHdf5) {
  const ScopedVariable locking(locking_variable, std::nullopt);
  EXPECT_EXIT(_exit(plain_hdf5_creates_a_file() ? 0 : 1), testing::ExitedWithCode(1), "lock");
}

TEST_F(FileLocks, AreNotNeeded) {
  const ScopedVariable locking(locking_variable, std::nullopt);
  EXPECT_EXIT(_exit(round_trips() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST_F(FileLocks, AreNotNeededEvenIfTheEnvironmentAsksForThem) {
  const ScopedVariable locking(locking_variable, "TRUE");
  EXPECT_EXIT(_exit(round_trips() ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace ringtrain
