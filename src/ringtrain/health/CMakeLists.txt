target_sources(ringtrain PRIVATE
  cluster_layout.cpp device_probes.cpp diagnosis.cpp link_faults.cpp link_groups.cpp link_probe.cpp
  pairing.cpp slow_ranks.cpp suspects.cpp survey.cpp)
