#pragma once

#include <mpi.h>

#include <vector>

#include "ringtrain/comm/transport/transport.h"

namespace ringtrain {

/// Allocates MPI's shared windows for the ranks of each node. Every call waits for all ranks.
class MpiWindows {
 public:
  explicit MpiWindows(MPI_Comm world);
  MpiWindows(const MpiWindows&) = delete;
  MpiWindows& operator=(const MpiWindows&) = delete;
  ~MpiWindows();

  /// The ranks on this node, in their order.
  MPI_Comm node() const { return node_; }
  /// See Transport::share().
  Transport::Shared open(size_t bytes);

 private:
  /// Returns the obstacle of the lowest rank that has one.
  std::string first_obstacle(const std::string& own) const;

  MPI_Comm world_;
  MPI_Comm node_ = MPI_COMM_NULL;
  int local_rank_ = 0;
  int local_size_ = 1;
  std::vector<MPI_Win> windows_;
};

/// MPI's description of an error code.
std::string mpi_error_text(int status);

}  // namespace ringtrain
