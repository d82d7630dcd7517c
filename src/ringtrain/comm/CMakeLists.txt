target_sources(ringtrain PRIVATE
  agreement.cpp buffer_collectives.cpp carrier.cpp communicator.cpp greetings.cpp
  horovod_settings.cpp lane.cpp last_word.cpp mpi_transport.cpp mpi_windows.cpp node_memory.cpp
  node_stage.cpp pending.cpp plan.cpp ring.cpp run.cpp schedule.cpp signature.cpp stall_report.cpp
  sum.cpp thread_transport.cpp topology.cpp watchdog.cpp world.cpp
  timeline/clock_offset.cpp timeline/timeline.cpp)
target_link_libraries(ringtrain PRIVATE MPI::MPI_CXX Threads::Threads)
set_source_files_properties(sum.cpp TARGET_DIRECTORY ringtrain PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# What the build found, to compare with what is loaded.
string(REGEX MATCH "^[^,\n\"]+" built_mpi "${MPI_CXX_LIBRARY_VERSION_STRING}")
string(REPLACE "\t" "\\t" built_mpi "${built_mpi}")
set_source_files_properties(mpi_transport.cpp TARGET_DIRECTORY ringtrain
  PROPERTIES COMPILE_DEFINITIONS "RINGTRAIN_BUILT_MPI=\"${built_mpi}\"")
