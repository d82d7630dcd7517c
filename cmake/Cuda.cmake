# Finds what the CUDA plugin needs. Sets RINGTRAIN_HAVE_CUDA, and with it the targets CUDA::cudart,
# CUDA::cublas, deps::cudnn and deps::nccl.

include(PlainLibrary)

set(RINGTRAIN_HAVE_CUDA FALSE)
if(SKBUILD)  # The Python package uses the CUDA and NCCL that its process has loaded.
  return()
endif()
if(NOT RINGTRAIN_CUDA)
  message(NOTICE "ringtrain: building for CPUs only, because RINGTRAIN_CUDA is off.")
  return()
endif()

# For a toolkit without cuBLAS. NVIDIA's Python wheels have only the versioned name, and those of two
# CUDA releases can lie side by side, so the header is taken from beside the library.
function(ringtrain_find_separate_cublas)
  find_library(cublas_LIBRARY NAMES "libcublas.so.${CUDAToolkit_VERSION_MAJOR}"
    HINTS ENV CUBLAS_ROOT PATH_SUFFIXES lib64 lib)
  cmake_path(GET cublas_LIBRARY PARENT_PATH folder)
  cmake_path(REPLACE_FILENAME folder include OUTPUT_VARIABLE headers)
  if(cublas_LIBRARY AND EXISTS "${headers}/cublas_v2.h")
    add_library(CUDA::cublas UNKNOWN IMPORTED)
    set_target_properties(CUDA::cublas PROPERTIES
      IMPORTED_LOCATION "${cublas_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${headers}")
    # A wheel's folder may also hold the runtime's headers, but the toolkit's must come first.
    set(CUDAToolkit_INCLUDE_DIRS ${CUDAToolkit_INCLUDE_DIRS} "${headers}" PARENT_SCOPE)
    set(CUDA_cublas_LIBRARY "${cublas_LIBRARY}" PARENT_SCOPE)
  endif()
endfunction()

set(missing)
find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
  if(NOT TARGET CUDA::cublas)
    ringtrain_find_separate_cublas()
  endif()
  if(NOT TARGET CUDA::cublas)
    list(APPEND missing "cuBLAS ${CUDAToolkit_VERSION_MAJOR}")
  endif()
  set(prefixes "${CUDAToolkit_BIN_DIR}/.." ENV CUDNN_ROOT ENV NCCL_ROOT)
  # NVIDIA's Python wheels have only the versioned names.
  ringtrain_find_plain(cudnn cudnn.h "cudnn;libcudnn.so.9" ${prefixes})
  ringtrain_find_plain(nccl nccl.h "nccl;libnccl.so.2" ${prefixes})
  if(cudnn_FOUND)
    file(STRINGS "${cudnn_INCLUDE_DIR}/cudnn_version.h" cudnn_major REGEX "#define CUDNN_MAJOR ")
    string(REGEX MATCH "[0-9]+" cudnn_major "${cudnn_major}")
  endif()
  if(NOT cudnn_FOUND OR cudnn_major LESS 9)
    list(APPEND missing "cuDNN 9")
  endif()
  if(NOT nccl_FOUND)
    list(APPEND missing "NCCL")
  endif()
else()
  list(APPEND missing "CUDA 12 or later with nvcc")
endif()

if(missing)
  list(JOIN missing " or " missing)
  string(CONCAT reason "could not find ${missing}. For GPUs, load the modules of CUDA, cuDNN and "
    "NCCL, or add their prefixes to CMAKE_PREFIX_PATH.")
  if(NOT RINGTRAIN_CUDA STREQUAL AUTO)
    message(FATAL_ERROR "ringtrain: RINGTRAIN_CUDA is on, but CMake ${reason}")
  endif()
  message(NOTICE "ringtrain: building for CPUs only, because CMake ${reason}")
  return()
endif()

# Machine code runs on later GPUs of the same major version, so one entry covers a generation. The
# PTX of the last is for generations that came after the toolkit.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  if(CUDAToolkit_VERSION VERSION_LESS 13)
    set(architectures 70-real 80-real)
  else()
    set(architectures 75-real 80-real)
  endif()
  if(CUDAToolkit_VERSION VERSION_LESS 12.8)
    list(APPEND architectures 90)
  else()
    list(APPEND architectures 90-real 100-real 120)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "The GPUs to compile for")
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
endif()
# The plugin and the library pass C++ objects to each other.
if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
  set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}")
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # The plugin names the shared one itself.
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)  # These do not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(RINGTRAIN_HAVE_CUDA TRUE)
