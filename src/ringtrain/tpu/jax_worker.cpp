#include "ringtrain/tpu/jax_worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <utility>

#include "ringtrain/cluster/installation.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/io/json.h"
#include "ringtrain/job/self_launch.h"

namespace ringtrain {
namespace {

constexpr const char* python = "python3";

void refuse_without_jax() {
  const std::optional<Path> found = find_program(python);
  const Arguments probe{python, "-c", "import importlib.metadata as m; m.version('jax')"};
  // An exception gives 1. After any other failure, the worker's own start shows the cause.
  if (found && run_process(probe).status != 1) return;
  refuse("--use_tpu needs JAX, but ",
         found ? found->string() + " does not have it" : "there is no python3 on the PATH",
         ". Activate a Python environment that has JAX.\n",
         "On a TPU VM, install it with: pip install 'jax[tpu]'\n",
         "Anywhere else, use: pip install jax");
}

/// The worker comes from this installation, so that both sides know the same commands.
Arguments worker_command(int socket) {
  std::string path = installation_prefix() / "lib/python";
  if (const std::string users = environment("PYTHONPATH").value_or(""); !users.empty())
    path += ':' + users;
  return {"env", "PYTHONPATH=" + path, "PYTHONSAFEPATH=1", python,
          "-m",  "ringtrain.tpu",      concat(socket)};
}

}  // namespace

JaxWorker::Process::~Process() {
  end();
  if (socket >= 0) close(socket);
}

int JaxWorker::Process::end() {
  int status = 0;
  if (id == 0) return status;
  kill(id, SIGKILL);
  waitpid(std::exchange(id, 0), &status, 0);
  return status;
}

JaxWorker::JaxWorker(const StopSignals& signals, double stall_timeout)
    : signals_(signals), stall_timeout_(stall_timeout) {
  refuse_without_jax();
  start();
  wait_for_greeting();
  const Json greeting = receive_reply();
  devices_ = {greeting.at("platform"), greeting.at("devices"), greeting.at("hosts"),
              greeting.at("versions")};
  host_count_ = greeting.at("host_count");
  first_host_ = greeting.at("first_host");
  is_first_host_ = greeting.at("is_first_host");
}

void JaxWorker::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0)
    fail("cannot start the JAX worker: ", system_reason(), ".");
  process_.socket = ends[0];
  fcntl(process_.socket, F_SETFD, FD_CLOEXEC);
  const timeval timeout{.tv_sec = std::lround(std::ceil(std::min(stall_timeout_, 1e9)))};
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(process_.socket, SOL_SOCKET, direction, &timeout, sizeof timeout);
  process_.id = start_shielded_process(worker_command(ends[1]));
  close(ends[1]);
}

bool JaxWorker::reply_arrives() const {
  pollfd reply{.fd = process_.socket, .events = POLLIN};
  return poll(&reply, 1, 50) > 0;
}

void JaxWorker::check_patience(const Stopwatch& waited) {
  if (stall_timeout_ > 0 && waited.seconds() > stall_timeout_) give_up(/*has_stalled=*/true);
}

void JaxWorker::wait_for_greeting() {
  constexpr double usual_seconds = 30;
  bool has_explained = false;
  for (const Stopwatch waited; !reply_arrives(); check_patience(waited)) {
    if (const auto signal = signals_.received())
      throw SharedError(concat("stopped while JAX was starting (", *signal, ")."), exit_stopped);
    if (waited.seconds() > usual_seconds && !std::exchange(has_explained, true))
      Log().info("JAX is still starting. If the TPU has several hosts, it waits for all of them.");
  }
}

Json JaxWorker::call(const Json& command, const Tensor& array, const Tensor& result) {
  const std::string text = to_text(command);
  const std::array<uint64_t, 2> lengths{text.size(), array ? array.bytes() : 0};
  send(lengths.data(), sizeof lengths);
  send(text.data(), text.size());
  send(array.raw(), lengths[1]);
  Json reply = receive_reply(result);
  if (const int signal = reply.at("signal"); signal != 0 && !signals_.received()) raise(signal);
  return reply;
}

void JaxWorker::leave(int code) {
  if (process_.id == 0) return;
  call({{"command", "leave"}, {"code", code}});
  wait_for_exit();
}

int JaxWorker::follow() {
  // A run may take any time, but once it is asked to stop, the first host must answer.
  for (Stopwatch since_signal; !reply_arrives(); check_patience(since_signal)) {
    if (!signals_.received()) since_signal.restart();
    // The signal is blocked there, and the worker finds it among those that are pending.
    for (const auto& [number, name] : stop_signals) {
      if (signals_.received() == name) kill(process_.id, number);
    }
  }
  const int code = receive_reply().at("code");
  wait_for_exit();
  return code;
}

// A worker that has failed may have left its reason, so a broken pipe is left to the next receive.
void JaxWorker::send(const void* bytes, size_t count) {
  for (size_t done = 0; done < count;) {
    const ssize_t sent =
        ::send(process_.socket, static_cast<const char*>(bytes) + done, count - done, MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN) give_up(/*has_stalled=*/true);
    if (sent < 0 && errno != EINTR) return;
    done += std::max<ssize_t>(sent, 0);
  }
}

void JaxWorker::receive(void* bytes, size_t count) {
  for (size_t done = 0; done < count;) {
    errno = 0;
    const ssize_t got = read(process_.socket, static_cast<char*>(bytes) + done, count - done);
    if (got <= 0 && errno != EINTR) give_up(/*has_stalled=*/errno == EAGAIN);
    done += std::max<ssize_t>(got, 0);
  }
}

Json JaxWorker::receive_reply(const Tensor& result) {
  std::array<uint64_t, 2> lengths{};
  receive(lengths.data(), sizeof lengths);
  std::string text(lengths[0], '\0');
  receive(text.data(), text.size());
  Json reply = parse_json(text, "the JAX worker's reply");
  if (reply.contains("error")) {
    process_.end();
    if (reply.at("is_refusal").get<bool>()) throw InputError(reply.at("error"));
    throw SharedError(reply.at("error"), exit_failed);
  }
  require(lengths[1] == (result ? result.bytes() : 0), "the JAX worker sent an array of ",
          lengths[1], " bytes, which is the wrong size");
  receive(result.raw(), lengths[1]);
  return reply;
}

// The TPU is free for the next process only when its runtime has shut down.
void JaxWorker::wait_for_exit() {
  char nothing = 0;
  while (read(process_.socket, &nothing, 1) < 0 && errno == EINTR) {
  }
  process_.end();
}

// A SharedError lets the training loop finish a save that is in flight.
void JaxWorker::give_up(bool has_stalled) {
  const int status = process_.end();
  const std::string cause =
      has_stalled ? concat("has not answered for ", shortest(stall_timeout_),
                           " s. Check that the command runs on every host. If compiling takes "
                           "this long, raise --stall_timeout")
      : WIFEXITED(status) ? concat("exited with code ", WEXITSTATUS(status))
                          : concat("was ended by signal ", WTERMSIG(status));
  throw SharedError(
      concat("the JAX worker on ", host_name(), ' ', cause,
             host_count_ > 1 ? ". If another host has failed, its log has the cause." : ".",
             devices_.kind.empty() ? "" : "\nThe same command resumes from the last checkpoint."),
      exit_failed);
}

}  // namespace ringtrain
