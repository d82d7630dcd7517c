#include "ringtrain/comm/run.h"

#include "ringtrain/comm/horovod_settings.h"
#include "ringtrain/comm/timeline/timeline.h"
#include "ringtrain/comm/transport/mpi_transport.h"
#include "ringtrain/comm/world.h"

namespace ringtrain {
namespace {

class AdoptedJob {
 public:
  AdoptedJob(int handle, const HorovodSettings& settings)
      : communicator_(connect_over(handle)), timeline_(settings.timeline, communicator_) {
    communicator_.finish_when_dropped();
  }
  AdoptedJob(const AdoptedJob&) = delete;
  AdoptedJob& operator=(const AdoptedJob&) = delete;

  ~AdoptedJob() {
    if (std::uncaught_exceptions() > 0 || !communicator_.is_connected()) return;
    Log log(communicator_.rank() == 0);
    timeline_.write(log);
  }

  Communicator& communicator() { return communicator_; }

 private:
  Communicator communicator_;
  Timeline timeline_;
};

}  // namespace

int run(const std::function<void(Communicator&)>& body) {
  HorovodSettings settings;
  try {
    settings = HorovodSettings::from_environment();
  } catch (const InputError& error) {
    print_diagnostic(error.what());
    return exit_bad_input;
  }
  return run_in_world(settings.stall_timeout.value_or(default_stall_timeout),
                      [&](Communicator& world) {
                        Timeline timeline(settings.timeline, world);
                        body(world);
                        Log log(world.rank() == 0);
                        timeline.write(log);
                        return exit_done;
                      });
}

std::shared_ptr<Communicator> adopt_fortran_handle(int handle) {
  const auto job = std::make_shared<AdoptedJob>(handle, HorovodSettings::from_environment());
  return {job, &job->communicator()};
}

}  // namespace ringtrain
