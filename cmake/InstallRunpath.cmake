# How the program and its libraries find what they need, in the build folder and once installed.

set(system_library_folders "^(/usr)?/lib(64)?(/${CMAKE_LIBRARY_ARCHITECTURE})?$")

# The folders that really hold these libraries, less those that the system searches by itself.
function(ringtrain_library_folders result)
  set(folders)
  foreach(library IN LISTS ARGN)
    if(IS_ABSOLUTE "${library}" AND library MATCHES "\\.so(\\.[0-9]+)*$")
      file(REAL_PATH "${library}" library)
      get_filename_component(folder "${library}" DIRECTORY)
      if(NOT folder MATCHES "${system_library_folders}")
        list(APPEND folders "${folder}")
      endif()
    endif()
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set(${result} ${folders} PARENT_SCOPE)
endfunction()

# ringtrain_set_runpath(TARGET LIBRARY...). CMake's own INSTALL_RPATH_USE_LINK_PATH would leave out
# every folder in LIBRARY_PATH, which is where modules put theirs.
function(ringtrain_set_runpath target)
  ringtrain_library_folders(folders ${ARGN})
  set(own "$ORIGIN/../lib")
  if(target STREQUAL ringtrain_python)  # It lies in lib/python/ringtrain, or alone in a wheel.
    set(own "$<IF:$<BOOL:${SKBUILD}>,$ORIGIN,$ORIGIN/../..>")
  endif()
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "${own}" ${folders})
  # Otherwise CMake pads the build's RUNPATH with empty entries, which mean the current folder.
  set_property(TARGET ${target} PROPERTY BUILD_WITH_INSTALL_RPATH ON)
  # RUNPATH yields to LD_LIBRARY_PATH, so a module that the user swaps in is really loaded. The older
  # RPATH, which conda's and Red Hat's linkers write by default, would ignore it in silence.
  target_link_options(${target} PRIVATE LINKER:--enable-new-dtags)
endfunction()

execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libstdc++.so
  OUTPUT_VARIABLE cxx_library OUTPUT_STRIP_TRAILING_WHITESPACE)

ringtrain_set_runpath(ringtrain_compute "${cxx_library}")
if(TARGET ringtrain_comm)
  ringtrain_set_runpath(ringtrain_comm "${cxx_library}" ${MPI_CXX_LIBRARIES})
  ringtrain_set_runpath(ringtrain_python "${cxx_library}" ${MPI_CXX_LIBRARIES})
endif()
set(program_libraries "${cxx_library}" ${OpenMP_CXX_LIBRARIES} ${MPI_CXX_LIBRARIES} ${HDF5_C_LIBRARIES}
  ${ZLIB_LIBRARIES} "${dnnl_LIBRARY}" "${sentencepiece_LIBRARY}" "${xxhash_LIBRARY}"
  ${LibArchive_LIBRARIES} ${ICU_LIBRARIES})
foreach(target ringtrain ringtrain_program)
  if(TARGET ${target})
    ringtrain_set_runpath(${target} ${program_libraries})
  endif()
endforeach()
if(RINGTRAIN_HAVE_CUDA)
  # cuDNN and NCCL come first, because a toolkit's folder may hold other releases of them.
  set(plugin_libraries "${cudnn_LIBRARY}" "${nccl_LIBRARY}" "${CUDA_cudart_LIBRARY}"
    "${CUDA_cublas_LIBRARY}" "${cxx_library}")
  ringtrain_set_runpath(ringtrain_cuda ${plugin_libraries})
endif()
