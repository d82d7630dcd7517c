if(RINGTRAIN_COMPUTE_ONLY)  # These two need no GoogleTest and no Python.
  add_subdirectory(conformance)
  add_subdirectory(gpu_check)
  return()
endif()

include(Testing)

add_subdirectory(support)
foreach(folder core job device conformance backends comm nn models data decode fuzz train html tune
    health bench end_to_end gpu_build gpu_emulator gpu_check hugging_face
    python tpu library package released cluster)
  add_subdirectory(${folder})
endforeach()
