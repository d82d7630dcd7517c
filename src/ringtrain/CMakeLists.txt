# libringtrain_compute needs only the C++ library, so that a bare GPU machine can build and check it.
add_library(ringtrain_compute SHARED)
target_include_directories(ringtrain_compute PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>"
  $<INSTALL_INTERFACE:include>)
target_compile_features(ringtrain_compute PUBLIC cxx_std_20)
ringtrain_precompile(ringtrain_compute)
foreach(folder core job device backends/reference backends/self_check backends/cuda nn models)
  add_subdirectory(${folder})
endforeach()

if(RINGTRAIN_COMPUTE_ONLY)
  return()
endif()

add_library(ringtrain SHARED)
add_library(ringtrain::ringtrain ALIAS ringtrain)
target_link_libraries(ringtrain PUBLIC ringtrain_compute)
ringtrain_precompile(ringtrain)
foreach(folder io backends/cpu trace comm tokenizer data decode parallel checkpoint train predict
    cluster doctor usr html report tune bench cli)
  add_subdirectory(${folder})
endforeach()
