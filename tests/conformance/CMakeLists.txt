# The suite needs only libringtrain_compute, so that a bare GPU machine can run it.
set(cases attention.cpp composition.cpp conformance.cpp convolution.cpp elementwise.cpp embedding.cpp
  finite_differences.cpp language_model.cpp linear.cpp loss.cpp norm.cpp optimizer.cpp pool.cpp
  random_graph.cpp residual_norm.cpp rows.cpp)
add_library(ringtrain_conformance STATIC ${cases} stage.cpp)
target_include_directories(ringtrain_conformance PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(ringtrain_conformance PUBLIC ringtrain_compute)
# Only stage.cpp has loops worth the optimiser's time.
set_source_files_properties(${cases} PROPERTIES COMPILE_OPTIONS -O0)
