// A shared window is a sparse file in /dev/shm. If /dev/shm fills up, a process gets SIGBUS when it
// first touches a page. If Open MPI itself notices the lack of space, its ranks hang. So this file
// checks the free space before it calls MPI, and then commits every page in a way that reports
// failure as an error.
#include "ringtrain/comm/transport/mpi_windows.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <exception>
#include <filesystem>

#include "ringtrain/comm/transport/mpi_transport.h"
#include "ringtrain/core/environment.h"

namespace ringtrain {
namespace {

std::string backing_folder() {
  return environment("OMPI_MCA_osc_sm_backing_directory").value_or("/dev/shm");
}

std::string lack_of_space(size_t bytes, int local_ranks) {
  // MPI's own messages also use sparse files in that folder, and will need space later.
  constexpr double reserve_per_rank = 4 << 20;
  // Open MPI requires 5% more free space than it allocates.
  const double needed = 1.06 * static_cast<double>(bytes) + reserve_per_rank * local_ranks;
  const std::string where = concat(backing_folder(), " on ", host_name());
  std::error_code error;
  const auto free = static_cast<double>(std::filesystem::space(backing_folder(), error).available);
  if (error) return concat(where, " cannot be used: ", error.message());
  if (free >= needed) return "";
  return concat(where, " has ", byte_size(free), " free, but ", byte_size(needed), " is needed");
}

/// Makes the kernel write zeros to the memory. If a page cannot be allocated, read() returns an
/// error, whereas a write by this process would raise a signal.
bool commit_pages(std::span<std::byte> memory) {
  const int zeros = ::open("/dev/zero", O_RDONLY | O_CLOEXEC);
  while (!memory.empty()) {
    const ssize_t count = read(zeros, memory.data(), memory.size());
    if (count <= 0 && errno != EINTR) break;
    memory = memory.subspan(std::max<ssize_t>(count, 0));
  }
  close(zeros);
  return memory.empty();
}

}  // namespace

std::string mpi_error_text(int status) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  return text.data();
}

MpiWindows::MpiWindows(MPI_Comm world) : world_(world) {
  const int status = MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node_);
  if (status != MPI_SUCCESS)
    fail("MPI could not group the ranks by node: ", mpi_error_text(status));
  MPI_Comm_rank(node_, &local_rank_);
  MPI_Comm_size(node_, &local_size_);
}

MpiWindows::~MpiWindows() {
  // Freeing a window waits for the other ranks, which never arrive if only this rank fails.
  if (std::uncaught_exceptions() > 0 || !mpi_is_running()) return;
  for (MPI_Win& window : windows_) MPI_Win_free(&window);
  MPI_Comm_free(&node_);
}

Transport::Shared MpiWindows::open(size_t bytes) {
  constexpr int64_t page = Transport::page_bytes;
  std::string obstacle = first_obstacle(local_size_ > 1 ? lack_of_space(bytes, local_size_) : "");
  if (!obstacle.empty()) return {.obstacle = obstacle};

  MPI_Win window = MPI_WIN_NULL;
  std::byte* memory = nullptr;
  MPI_Aint size = local_rank_ == 0 ? static_cast<MPI_Aint>(bytes) + page : 0;
  int unit = 1;
  int status = MPI_Win_allocate_shared(size, unit, MPI_INFO_NULL, node_,
                                       static_cast<void*>(&memory), &window);
  if (status == MPI_SUCCESS) {
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    status = MPI_Win_shared_query(window, 0, &size, &unit, static_cast<void*>(&memory));
  }
  if (status != MPI_SUCCESS) {
    obstacle =
        concat("MPI has no shared windows on ", host_name(), " (", mpi_error_text(status), ')');
  } else {
    memory += -reinterpret_cast<uintptr_t>(memory) % page;
    // A page is allocated on the NUMA node of the rank that touches it first.
    const auto start_of = [&](int rank) { return memory + bytes * rank / local_size_; };
    if (!commit_pages({start_of(local_rank_), start_of(local_rank_ + 1)})) {
      obstacle = concat(backing_folder(), " on ", host_name(), " has filled up");
    }
  }

  obstacle = first_obstacle(obstacle);
  if (obstacle.empty()) {
    windows_.push_back(window);
    return {memory};
  }
  if (window != MPI_WIN_NULL) MPI_Win_free(&window);
  return {.obstacle = obstacle};
}

std::string MpiWindows::first_obstacle(const std::string& own) const {
  int first = INT_MAX;
  if (!own.empty()) MPI_Comm_rank(world_, &first);
  int status = MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, world_);
  std::array<char, 512> text{};
  if (status == MPI_SUCCESS && first != INT_MAX) {
    own.copy(text.data(), text.size() - 1);
    status = MPI_Bcast(text.data(), text.size(), MPI_CHAR, first, world_);
  }
  if (status != MPI_SUCCESS) fail("MPI could not agree on shared memory: ", mpi_error_text(status));
  return text.data();
}

}  // namespace ringtrain
