# Sources say <dren/engine/tensor.h>, as installed programs do; these links make that true in the build tree.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/dren)
foreach(folder engine data weights nn apps)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/include/dren/${folder} SYMBOLIC)
endforeach()

# Parsing the standard headers again for each file is about a fifth of the build. The libraries share one precompiled
# copy, except the engine, whose OpenMP flag makes it need its own. A compiler cache does better without.
function(dren_precompile target)
  if(CMAKE_CXX_COMPILER_LAUNCHER OR NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    return()
  endif()
  get_property(owner GLOBAL PROPERTY dren_precompiled_by)
  if(owner)
    target_precompile_headers(${target} REUSE_FROM ${owner})
    return()
  endif()
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <cmath> <filesystem> <functional> <map> <memory>
                                              <optional> <span> <sstream> <string> <vector>)
  if(NOT target STREQUAL dren_engine)
    set_property(GLOBAL PROPERTY dren_precompiled_by ${target})
  endif()
endfunction()

# dren_library(NAME PATTERN...) makes dren::NAME from the sources that match.
function(dren_library name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(dren_${name} STATIC ${sources})
  add_library(dren::${name} ALIAS dren_${name})
  set_target_properties(dren_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY dren_libraries dren_${name})
  target_compile_features(dren_${name} PUBLIC cxx_std_20)
  target_include_directories(dren_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
  dren_precompile(dren_${name})
  if(DREN_FUZZ AND NOT name MATCHES "^(engine|nn)$")  # These two parse nothing.
    target_compile_options(dren_${name} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

# dren_keep_fast(PATTERN...) exempts the sources that the time goes to from a minimal build's -Os.
# The last -O wins, so call it before giving any of them a higher one.
function(dren_keep_fast)
  if(DREN_MINIMAL)
    file(GLOB sources ${ARGN})
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -O2)
    set_property(SOURCE ${sources} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  endif()
endfunction()
