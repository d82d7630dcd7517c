# What `cmake --install` copies. Nothing in it names the prefix, which may be moved afterwards.
# The build folder is laid out in the same way, so that every command works from there too.

set(RINGTRAIN_SHARE share/ringtrain)

include(InstallRunpath)
include(Modulefiles)

# CMake would stop at the first file that is not built, and leave half an installation.
foreach(target ringtrain_program ringtrain ringtrain_comm ringtrain_compute ringtrain_cuda
    ringtrain_python)
  if(TARGET ${target})
    install(CODE "
      if(NOT EXISTS [[$<TARGET_FILE:${target}>]])
        message(FATAL_ERROR [[ringtrain: nothing was installed, because $<TARGET_FILE:${target}> \
has not been built. Run this first:\n  cmake --build \"${CMAKE_BINARY_DIR}\"]])
      endif()")
  endif()
endforeach()

# Whatever the installer's umask, the site's users must get in. Folders that exist stay as they are.
install(CODE [[
  foreach(folder bin lib/cmake/ringtrain lib/python/ringtrain include share/ringtrain
      share/bash-completion/completions etc/ringtrain)
    execute_process(COMMAND sh -c "umask 022 && mkdir -p \"$0\""
      "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${folder}")
  endforeach()
]])

install(TARGETS ringtrain_program RUNTIME DESTINATION bin)
foreach(name t2t-trainer t2t-datagen t2t-decoder t2t-bleu t2t-avg-all)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  file(CREATE_LINK ringtrain "${PROJECT_BINARY_DIR}/bin/${name}" SYMBOLIC)
  install(FILES "${PROJECT_BINARY_DIR}/bin/${name}" DESTINATION bin)
endforeach()
install(TARGETS ringtrain ringtrain_comm ringtrain_compute EXPORT ringtrain LIBRARY DESTINATION lib)
install(FILES cmake/libringtrain.ld DESTINATION lib RENAME libringtrain.so)
if(TARGET ringtrain_cuda)
  install(TARGETS ringtrain_cuda LIBRARY DESTINATION lib)
endif()
install(DIRECTORY src/python/ringtrain DESTINATION lib/python PATTERN __pycache__ EXCLUDE)
install(TARGETS ringtrain_python LIBRARY DESTINATION lib/python/ringtrain)
install(FILES etc/completion.bash DESTINATION share/bash-completion/completions RENAME ringtrain)

# For find_package(ringtrain) and --t2t_usr_dir.
ringtrain_write_include_folder("${PROJECT_BINARY_DIR}/include")
install(DIRECTORY "${PROJECT_BINARY_DIR}/include/ringtrain" DESTINATION include)
if(NOT PROJECT_IS_TOP_LEVEL)  # FetchContent's users get the forwarding headers too.
  target_include_directories(ringtrain INTERFACE "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>")
endif()
install(EXPORT ringtrain NAMESPACE ringtrain:: FILE ringtrainConfig.cmake DESTINATION lib/cmake/ringtrain)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(ringtrainConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/ringtrainConfigVersion.cmake" DESTINATION lib/cmake/ringtrain)

install(DIRECTORY "${module_folder}" DESTINATION ${RINGTRAIN_SHARE})
install(FILES modulefiles/versions.txt DESTINATION ${RINGTRAIN_SHARE})

foreach(folder slurm examples)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/${RINGTRAIN_SHARE}/${folder}"
    SYMBOLIC)
  # Not with the checkout's permissions, which a strict umask would keep from the site's users.
  install(DIRECTORY ${folder} DESTINATION ${RINGTRAIN_SHARE} OPTIONAL PATTERN __pycache__ EXCLUDE)
endforeach()

# For the site's settings, which installing again leaves alone.
configure_file(etc/settings.conf.example etc/ringtrain/ COPYONLY)
install(FILES etc/settings.conf.example DESTINATION etc/ringtrain)
