#pragma once

#include <functional>

#include "ringtrain/bench/collective_kind.h"
#include "ringtrain/cli/flags.h"
#include "ringtrain/comm/communicator.h"

/// Each command takes the words after its name, and returns the exit code.
namespace ringtrain {

int average_command(const Arguments& arguments);
int bench_collective_command(CollectiveKind kind, const Arguments& arguments);
int bench_links_command(const Arguments& arguments);
int bench_scaling_command(const Arguments& arguments);
int bench_train_command(const Arguments& arguments);
int bleu_command(const Arguments& arguments);
int datagen_command(const Arguments& arguments);
int decode_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);
int download_command(const Arguments& arguments);
int eval_command(const Arguments& arguments);
int exec_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int launch_command(const Arguments& arguments);
int list_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int tf_config_command(const Arguments& arguments);
int settings_command(const Arguments& arguments);
int status_command(const Arguments& arguments);
int submit_command(const Arguments& arguments);
int train_command(const Arguments& arguments);
int tune_command(const Arguments& arguments);

/// For a command that runs on every rank of a job: calls `parse` and then `body`. A wrong flag is
/// reported once, even if only some ranks were given it. `stall_timeout` is read after `parse`.
int run_on_every_rank(const std::function<void()>& parse, const double& stall_timeout,
                      const std::function<int(Communicator&)>& body);

}  // namespace ringtrain
