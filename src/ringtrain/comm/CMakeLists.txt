target_sources(ringtrain_comm PRIVATE
  agreement.cpp buffer_collectives.cpp communicator.cpp dispatcher.cpp gpu_link.cpp
  horovod_settings.cpp pending.cpp point_to_point.cpp run.cpp texts.cpp world.cpp
  algorithms/allreduce_algorithm.cpp algorithms/channel.cpp algorithms/choice.cpp
  algorithms/halving_doubling.cpp algorithms/handshake.cpp
  algorithms/node_memory.cpp algorithms/node_stage.cpp algorithms/plan.cpp algorithms/ring.cpp
  algorithms/schedule.cpp algorithms/signature.cpp algorithms/staging.cpp algorithms/sum.cpp
  transport/mpi_transport.cpp transport/mpi_windows.cpp transport/pmix_fence.cpp
  transport/thread_transport.cpp transport/topology.cpp
  watchdog/abort.cpp watchdog/stall_report.cpp watchdog/watchdog.cpp
  timeline/clock_offset.cpp timeline/json_object.cpp timeline/timeline.cpp
  async/adasum.cpp async/call.cpp async/engine.cpp async/gpu_queue.cpp async/group.cpp
  async/host_calls.cpp async/messages.cpp async/negotiator.cpp)
target_link_libraries(ringtrain_comm PRIVATE MPI::MPI_CXX Threads::Threads ${CMAKE_DL_LIBS})
# GCC would turn the loads and stores of a sum into memcpy(), which takes them through the stack.
set_source_files_properties(algorithms/sum.cpp TARGET_DIRECTORY ringtrain_comm PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;$<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>")

# The MPI that the build found, so that it can be compared with the one that is loaded.
string(REGEX MATCH "^[^,\n\"]+" built_mpi "${MPI_CXX_LIBRARY_VERSION_STRING}")
string(REPLACE "\t" "\\t" built_mpi "${built_mpi}")
set_source_files_properties(transport/mpi_transport.cpp TARGET_DIRECTORY ringtrain_comm
  PROPERTIES COMPILE_DEFINITIONS "RINGTRAIN_BUILT_MPI=\"${built_mpi}\"")
