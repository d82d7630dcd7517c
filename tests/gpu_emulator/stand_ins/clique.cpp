#include "gpu_emulator/stand_ins/clique.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <thread>

#include "gpu_emulator/machine/fault.h"
#include "gpu_emulator/machine/settings.h"

namespace gpu_emulator {
namespace {

constexpr int max_ranks = 64;

}  // namespace

ncclUniqueId Clique::new_id() {
  ncclUniqueId id{};
  int file = -1;  // It stays open for good.
  if (const std::string& folder = settings().rendezvous_folder; folder.empty()) {
    // A file without a name leaves nothing behind when ranks are killed.
    file = memfd_create("emulated NCCL", MFD_CLOEXEC);
    std::snprintf(id.internal, sizeof id.internal, "/proc/%d/fd/%d", getpid(), file);
  } else {
    std::snprintf(id.internal, sizeof id.internal, "%s/nccl-XXXXXX", folder.c_str());
    file = mkostemp(id.internal, O_CLOEXEC);
  }
  demand(file >= 0 && ftruncate(file, max_ranks * sizeof(Seat)) == 0, "cannot make shared memory");
  return id;
}

Clique::Clique(const ncclUniqueId& id, int rank, int ranks, int bus_id) : rank_(rank) {
  demand(rank >= 0 && rank < ranks && ranks <= max_ranks, "NCCL was given rank ", rank, " of ",
         ranks);
  const std::string path(id.internal, strnlen(id.internal, sizeof id.internal));
  const int file = path.starts_with('/') ? open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
  demand(file >= 0, "NCCL's unique id is not from ncclGetUniqueId in a living process");
  void* memory = mmap(nullptr, ranks * sizeof(Seat), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  demand(memory != MAP_FAILED, "cannot map shared memory");
  seats_ = {static_cast<Seat*>(memory), static_cast<size_t>(ranks)};

  own().bus_id = bus_id;
  demand(gethostname(own().host.data(), own().host.size()) == 0, "this host has no name");
  demand(own().ranks.exchange(ranks) == 0, "NCCL's rank ", rank, " was taken twice");
  for (const Seat& seat : seats_) {
    while (seat.ranks == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    demand(seat.ranks == ranks, "NCCL's ranks disagree on how many they are");
  }
}

Clique::~Clique() { munmap(seats_.data(), seats_.size_bytes()); }

bool Clique::shares_a_device() const {
  return std::ranges::any_of(seats_, [&](const Seat& one) {
    return std::ranges::count_if(seats_, [&](const Seat& other) {
             return one.host == other.host && one.bus_id == other.bus_id;
           }) > 1;
  });
}

bool Clique::may_post() const {
  return std::ranges::all_of(seats_,
                             [&](const Seat& seat) { return seat.finished >= own().posted; });
}

void Clique::post(const std::string& call, std::span<const std::byte> piece) {
  std::snprintf(own().call.data(), own().call.size(), "%s", call.c_str());
  std::ranges::copy(piece, own().piece.begin());
  ++own().posted;
}

bool Clique::may_read() const {
  for (int other = 0; other < ranks(); ++other) {
    const Seat& seat = seats_[other];
    const bool left = seat.left;  // Read first: a rank may post and leave between the two.
    if (seat.posted < own().posted) {
      demand(!left, "rank ", rank_, " called ", own().call.data(), ", but rank ", other,
             " destroyed its communicator");
      return false;
    }
    demand(std::strcmp(seat.call.data(), own().call.data()) == 0, "NCCL's calls differ: rank ",
           rank_, " called ", own().call.data(), ", but rank ", other, " called ",
           seat.call.data());
  }
  return true;
}

void Clique::finish_round() { ++own().finished; }

void Clique::offer(int to, std::span<const std::byte> piece, size_t message_bytes) {
  std::ranges::copy(piece, own().offer.begin());
  own().message_bytes = message_bytes;
  own().addressee = to + 1;
}

void Clique::take_offer(int from, std::span<std::byte> piece, size_t message_bytes) {
  Seat& sender = seats_[from];
  demand(sender.message_bytes == message_bytes, "rank ", from, " sends ", sender.message_bytes,
         " bytes to rank ", rank_, ", which receives ", message_bytes);
  std::copy_n(sender.offer.begin(), piece.size(), piece.begin());
  sender.addressee = 0;
}

bool Clique::is_awaited() const {
  return std::ranges::any_of(
      seats_, [&](const Seat& seat) { return &seat != &own() && seat.posted > own().finished; });
}

void Clique::leave() { own().left = true; }

}  // namespace gpu_emulator
