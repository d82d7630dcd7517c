# Finds what the whole program needs, and names everything that is missing in one message.

include(DependenciesSearch)

if(missing AND SKBUILD)
  message(FATAL_ERROR "ringtrain needs, and could not find:${missing}\n"
    "Load your site's MPI module, so that mpicxx is in PATH, and run pip again.\n")
elseif(missing)
  message(FATAL_ERROR "ringtrain needs, and could not find:${missing}\n"
    "Install them, load their modules, or add their prefixes to CMAKE_PREFIX_PATH. Without root, "
    "this command builds any of them except MPI and OpenMP:\n"
    "  ${PROJECT_SOURCE_DIR}/scripts/build-dependencies PREFIX\n")
endif()
