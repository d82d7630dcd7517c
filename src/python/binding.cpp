// The C functions that ringtrain/_library.py calls through ctypes, which releases the GIL for each.
// Those that can fail return an exit code, and leave the message for ringtrain_last_error().

#include <numeric>

#include "ringtrain/comm/async/engine.h"
#include "ringtrain/comm/watchdog/watchdog.h"
#include "ringtrain/core/version.h"

using namespace ringtrain;

namespace {

std::string& last_error() {
  thread_local std::string message;
  return message;
}

int guarded(const auto& work) noexcept {
  try {
    work();
    return exit_done;
  } catch (const std::exception& error) {
    last_error() = message_of(error);
    return exit_code_of(error);
  }
}

Matching matching(bool by_name) { return by_name ? Matching::by_name : Matching::by_order; }

/// `counts` has the size of each rank's block, or is null.
std::vector<int64_t> offsets_of(const int64_t* counts, int ranks) {
  if (counts == nullptr) return {};
  std::vector<int64_t> offsets(ranks + 1);
  std::partial_sum(counts, counts + ranks, offsets.begin() + 1);
  return offsets;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* ringtrain_last_error() { return last_error().c_str(); }

const char* ringtrain_version() { return version().data(); }

int ringtrain_start(Engine** engine) {
  return guarded([&] { *engine = new Engine; });
}

void ringtrain_stop(Engine* engine) { engine->close(); }

int ringtrain_connect(Engine* engine, const int* fortran_handle, bool by_name, Group** group) {
  const auto handle = fortran_handle != nullptr ? std::optional(*fortran_handle) : std::nullopt;
  return guarded([&] { *group = &engine->connect(handle, matching(by_name)); });
}

int ringtrain_subgroup(Engine* engine, Group* parent, const int* ranks, size_t count, bool by_name,
                       Group** group) {
  return guarded([&] { *group = &engine->connect(*parent, {ranks, count}, matching(by_name)); });
}

int ringtrain_rank(Group* group) { return group->communicator().rank(); }

int ringtrain_size(Group* group) { return group->communicator().size(); }

const int* ringtrain_nodes(Group* group) {
  return group->communicator().transport().placement().nodes.data();
}

bool ringtrain_is_connected(Group* group) { return group->communicator().is_connected(); }

void ringtrain_set_stall_timeout(Engine* engine, Group* group, double seconds,
                                 const char* setting) {
  engine->exclusively([&] {
    group->communicator().set_stall_timeout(seconds);
    group->communicator().watchdog().set_timeout_name(setting);
  });
}

void ringtrain_keep_alive(Engine* engine) { engine->keep_alive(); }

void ringtrain_abort(Engine* engine, const char* message, int code) {
  engine->abort(message, static_cast<ExitCode>(code));
}

int ringtrain_submit(Engine* engine, Group* group, int kind, const char* name, const char* shape,
                     int dtype, void* input, int64_t input_elements, const int64_t* input_counts,
                     void* output, int64_t output_elements, const int64_t* output_counts,
                     int reduction, int peer, int64_t tag, int device, void* stream, bool will_wait,
                     SharedRequest** request) {
  return guarded([&] {
    const int ranks = group->communicator().size();
    const auto type = static_cast<DType>(dtype);
    Call call{.kind = static_cast<Call::Kind>(kind),
              .name = name,
              .shape = shape,
              .input = Tensor::borrow(input, type, {input_elements}),
              .output = Tensor::borrow(output, type, {output_elements}),
              .input_offsets = offsets_of(input_counts, ranks),
              .output_offsets = offsets_of(output_counts, ranks),
              .reduction = static_cast<Reduction>(reduction),
              .peer = peer,
              .tag = tag,
              .device = device,
              .stream = stream};
    *request = new SharedRequest(engine->submit(*group, std::move(call), will_wait));
  });
}

bool ringtrain_is_done(const SharedRequest* request) { return (*request)->done; }

bool ringtrain_wait(Engine* engine, const SharedRequest* request, int goal, double seconds) {
  return engine->wait(**request, static_cast<Engine::Goal>(goal), seconds);
}

/// The call must have been queued.
int ringtrain_delay_stream(const SharedRequest* request, void* stream) {
  return guarded([&] {
    if ((*request)->outputs_ready) (*request)->outputs_ready->delay(stream);
  });
}

int ringtrain_result(const SharedRequest* request) { return (*request)->result; }

void ringtrain_release(const SharedRequest* request) { delete request; }
}
#pragma GCC visibility pop
