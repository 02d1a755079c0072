if(DREN_SANITIZE)  # nvcc does not take their flags. The emulator brings the kernels under them.
  set(DREN_CUDA OFF)
endif()
if(DREN_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  find_package(CUDAToolkit 12 QUIET)
  # Machine code for the common cards. For the others, such as Jetson Orin, the driver compiles sm_80's PTX.
  set(architectures 75-real 80 86-real 90-real)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 120-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "The GPU generations to build for")
endif()
if(NOT (DREN_CUDA AND CMAKE_CUDA_COMPILER AND CUDAToolkit_FOUND AND TARGET CUDA::cublas))
  message(STATUS "dren: building without the CUDA back end")
  target_sources(dren_engine PRIVATE absent.cpp)
  return()
endif()

enable_language(CUDA)
file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
list(FILTER sources EXCLUDE REGEX "/absent\\.cpp$")
add_library(dren_cuda OBJECT ${sources})
# clang-tidy reads these sources through the emulator's build, whose flags it understands.
set_target_properties(dren_cuda PROPERTIES CUDA_RUNTIME_LIBRARY None EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(dren_cuda PUBLIC ${PROJECT_BINARY_DIR}/include)
target_include_directories(dren_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(dren_cuda PRIVATE DREN_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
# A kernel that spills registers fails the build. An untried compiler only warns, since its user cannot mend that.
set(spills --warn-on-spills)
if(CMAKE_CUDA_COMPILER_VERSION MATCHES "^13\\.0\\.")
  string(APPEND spills ,--warning-as-error)
endif()
# CMake before 3.25.2 does not know how to ask nvcc for C++20.
target_compile_options(dren_cuda PUBLIC
  "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--expt-relaxed-constexpr;-Xptxas=${spills}>")

target_sources(dren_engine PRIVATE $<TARGET_OBJECTS:dren_cuda>)
# The static runtime looks for the driver only when it is first called, so the program starts on any machine.
target_link_libraries(dren_engine PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
