# Which headers are public, which are installed, and the folder that is installed as include/.

set(ringtrain_source_headers "${PROJECT_SOURCE_DIR}/src/ringtrain")

# The three headers that users include, and those that declare the documented names.
file(GLOB op_headers CONFIGURE_DEPENDS RELATIVE "${ringtrain_source_headers}"
  "${ringtrain_source_headers}/nn/ops/*.h")
list(REMOVE_ITEM op_headers nn/ops/forward.h)
set(RINGTRAIN_PUBLIC_HEADERS
  collectives.h mpi.h training.h
  cli/program.h
  comm/buffer.h comm/communicator.h comm/pending.h comm/run.h
  core/error.h core/hparams.h core/log.h core/registration.h core/registry.h core/version.h
  data/dataset.h data/dataset_writer.h data/problems/problems.h data/split.h
  device/dtype.h device/operands.h device/reduction.h device/tensor.h device/transfer.h
  models/ranges.h models/registry.h
  nn/batch.h nn/decoder.h nn/examples.h nn/key_value_cache.h nn/layers.h nn/loss.h nn/model.h
  nn/causal_attention.h nn/lora.h nn/rotary_embedding.h
  nn/ops.h nn/optimizer.h nn/parameters.h nn/replica.h nn/tape.h ${op_headers}
  parallel/device_settings.h parallel/distributed_optimizer.h parallel/exchange_memory.h
  parallel/open_device.h
  tokenizer/tokenizer.h tokenizer/vocabulary.h)

# Public headers that have moved since a release. The old path is installed as a forwarding header.
set(RINGTRAIN_MOVED_HEADERS
  # Released at                  Now at
  data/problems.h                data/problems/problems.h
  data/vocabulary.h              tokenizer/vocabulary.h
  library/run.h                  comm/run.h
  train/device_settings.h        parallel/device_settings.h
  train/distributed_optimizer.h  parallel/distributed_optimizer.h
  train/exchange_memory.h        parallel/exchange_memory.h
  train/open_device.h            parallel/open_device.h)

# RINGTRAIN_INSTALLED_HEADERS has the full paths of the public headers and of all that they include.
set(waiting ${RINGTRAIN_PUBLIC_HEADERS})
set(RINGTRAIN_INSTALLED_HEADERS)
while(waiting)
  list(POP_FRONT waiting name)
  set(header "${ringtrain_source_headers}/${name}")
  if(NOT EXISTS "${header}")
    message(FATAL_ERROR "There is no header ${header}. If a public header has moved, update both "
      "lists in cmake/Headers.cmake. Otherwise fix the #include that names it.")
  endif()
  if(NOT header IN_LIST RINGTRAIN_INSTALLED_HEADERS)
    list(APPEND RINGTRAIN_INSTALLED_HEADERS "${header}")
    file(STRINGS "${header}" included REGEX "^#include \"ringtrain/")
    list(TRANSFORM included REPLACE "^#include \"ringtrain/(.*)\".*" "\\1")
    list(APPEND waiting ${included})
  endif()
endwhile()

# An unchanged file keeps its time stamp, so that programs which include it are not rebuilt.
function(ringtrain_write_if_changed path text)
  if(EXISTS "${path}")
    file(READ "${path}" old_text)
    if(old_text STREQUAL text)
      return()
    endif()
  endif()
  file(WRITE "${path}" "${text}")
endfunction()

# ringtrain_write_include_folder(FOLDER): fills FOLDER/ringtrain with the installed headers and the
# forwarding headers. Each header that is not public gets a comment that says so.
function(ringtrain_write_include_folder folder)
  # In an older build folder this is a link to src/, and writing through it would edit the sources.
  if(IS_SYMLINK "${folder}")
    file(REMOVE "${folder}")
  endif()
  file(GLOB_RECURSE stale RELATIVE "${folder}/ringtrain" "${folder}/ringtrain/*")

  foreach(header IN LISTS RINGTRAIN_INSTALLED_HEADERS)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
    file(RELATIVE_PATH name "${ringtrain_source_headers}" "${header}")
    file(READ "${header}" text)
    if(NOT name IN_LIST RINGTRAIN_PUBLIC_HEADERS)
      string(PREPEND text "// Internal: this header may change in any release. Do not include it yourself.\n")
    endif()
    ringtrain_write_if_changed("${folder}/ringtrain/${name}" "${text}")
    list(REMOVE_ITEM stale "${name}")
  endforeach()

  set(moves ${RINGTRAIN_MOVED_HEADERS})
  while(moves)
    list(POP_FRONT moves old new)
    ringtrain_write_if_changed("${folder}/ringtrain/${old}"
      "#pragma once\n\n// This header has moved. Its old path keeps working.\n#include \"ringtrain/${new}\"\n")
    list(REMOVE_ITEM stale "${old}")
  endwhile()

  foreach(name IN LISTS stale)
    file(REMOVE "${folder}/ringtrain/${name}")
  endforeach()
endfunction()

# ringtrain_digest(VARIABLE FILE...): a hash of their text. CMake runs again when one changes.
function(ringtrain_digest result)
  set(hash)
  foreach(file IN LISTS ARGN)
    get_filename_component(file "${file}" ABSOLUTE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
    file(READ "${file}" text)
    string(SHA1 hash "${hash}${text}")
  endforeach()
  string(SUBSTRING "${hash}" 0 12 hash)
  set(${result} ${hash} PARENT_SCOPE)
endfunction()
