if(RINGTRAIN_HAVE_CUDA)
  ringtrain_add_pytests(gpu_build)
  set_tests_properties(gpu_build.test_cuda_12 PROPERTIES COST 1000)  # It runs beside the cluster's.
endif()
