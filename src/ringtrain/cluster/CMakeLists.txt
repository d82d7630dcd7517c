target_sources(ringtrain PRIVATE
  installation.cpp setting_kinds.cpp site_settings.cpp
  launch/rendezvous.cpp launch/rendezvous_info.cpp launch/socket.cpp launch/tf_config.cpp
  launch/tf_launch.cpp
  slurm/batch_script.cpp slurm/gpu_cpus.cpp slurm/slurm_job.cpp
  vertex/vertex_job.cpp vertex/vertex_machine.cpp)
