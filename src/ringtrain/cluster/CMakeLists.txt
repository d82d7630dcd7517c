target_sources(ringtrain PRIVATE
  installation.cpp setting_kinds.cpp site_settings.cpp time_limit.cpp
  exec/activity.cpp exec/coordinator.cpp exec/exec.cpp exec/exec_channel.cpp exec/messages.cpp
  exec/task.cpp exec/torch_variables.cpp
  launch/child_process.cpp launch/rendezvous.cpp launch/rendezvous_info.cpp launch/signal_queue.cpp
  launch/socket.cpp launch/task_start.cpp launch/tf_config.cpp launch/tf_launch.cpp
  slurm/batch_script.cpp slurm/gpu_cpus.cpp slurm/job_command.cpp slurm/job_info.cpp slurm/job_memory.cpp
  slurm/job_record.cpp slurm/launcher_choice.cpp slurm/numa_advice.cpp slurm/own_job.cpp
  slurm/sbatch_options.cpp slurm/site_limits.cpp slurm/slurm_job.cpp slurm/submission.cpp slurm/supervisor.cpp
  vertex/vertex_job.cpp vertex/vertex_machine.cpp)
