# A wheel links its libraries statically, so that an installed ringtrain cannot replace them.
if(SKBUILD)
  set(linkage STATIC)
else()
  set(linkage SHARED)
  set(model_folders backends/reference backends/self_check nn models)
endif()

# libringtrain_compute needs only the C++ library, so that a bare GPU machine can build and check it.
add_library(ringtrain_compute ${linkage})
target_include_directories(ringtrain_compute PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>"
  $<INSTALL_INTERFACE:include>)
target_compile_features(ringtrain_compute PUBLIC cxx_std_20)
ringtrain_precompile(ringtrain_compute)
foreach(folder core job device backends/cuda ${model_folders})
  add_subdirectory(${folder})
endforeach()

if(RINGTRAIN_COMPUTE_ONLY)
  return()
endif()

# libringtrain_comm adds only MPI, so that a program can use the collectives without loading the
# libraries that training needs.
add_library(ringtrain_comm ${linkage})
add_library(ringtrain::comm ALIAS ringtrain_comm)
set_target_properties(ringtrain_comm PROPERTIES EXPORT_NAME comm)
target_link_libraries(ringtrain_comm PUBLIC ringtrain_compute)
target_link_options(ringtrain_comm PRIVATE LINKER:--no-undefined)
ringtrain_precompile(ringtrain_comm)
# The timeline writes a file, and sums choose their vector instructions as the CPU's kernels do.
target_sources(ringtrain_comm PRIVATE io/output_file.cpp backends/cpu/processor.cpp)
add_subdirectory(trace)
add_subdirectory(comm)

if(SKBUILD)
  return()
endif()

# The rest is in libringtrain.so.0. The name libringtrain.so belongs to a linker script, so that
# -lringtrain links all three libraries.
add_library(ringtrain SHARED)
set_target_properties(ringtrain PROPERTIES SUFFIX .so.0)
configure_file("${PROJECT_SOURCE_DIR}/cmake/libringtrain.ld"
  "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libringtrain.so" COPYONLY)
add_library(ringtrain::ringtrain ALIAS ringtrain)
target_link_libraries(ringtrain PUBLIC ringtrain_comm PRIVATE Threads::Threads)
ringtrain_precompile(ringtrain)
foreach(folder io backends/cpu tokenizer data decode parallel checkpoint train predict
    cluster tpu health doctor usr html report tune status bench cli)
  add_subdirectory(${folder})
endforeach()
