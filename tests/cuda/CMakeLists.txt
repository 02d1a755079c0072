file(GLOB tests CONFIGURE_DEPENDS *_test.cpp *_test.cu)

# The product's own sources, compiled as C++ against the emulator. A program that is given these objects never takes
# their namesakes from dren::engine.
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/engine/cuda/*.cu)
file(GLOB hosts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/engine/cuda/*.cpp)
list(FILTER hosts EXCLUDE REGEX "/absent\\.cpp$")
file(GLOB faults CONFIGURE_DEPENDS faults/*_test.cpp faults/*_test.cu)
set(as_cpp ${kernels} ${tests} ${faults})
list(FILTER as_cpp INCLUDE REGEX "\\.cu$")
set_source_files_properties(${as_cpp} PROPERTIES LANGUAGE CXX)

add_library(emulated_cublas MODULE EXCLUDE_FROM_ALL emulator/cublas.cpp)
set_target_properties(emulated_cublas PROPERTIES OUTPUT_NAME cublas SUFFIX .so.0)
target_include_directories(emulated_cublas PRIVATE emulator)

add_library(dren_emulated OBJECT EXCLUDE_FROM_ALL ${kernels} ${hosts}
            emulator/instructions.cpp emulator/memory.cpp emulator/runtime.cpp emulator/threads.cpp)
target_include_directories(dren_emulated PUBLIC emulator)
target_compile_definitions(dren_emulated PUBLIC DREN_EMULATED PRIVATE DREN_CUDA_LIBRARIES="${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(dren_emulated PUBLIC -Wno-unknown-pragmas -Wno-pass-failed)  # For `#pragma unroll`.
target_link_libraries(dren_emulated PUBLIC dren::engine ${CMAKE_DL_LIBS})
# Fortified, _longjmp refuses to jump to another stack.
set_source_files_properties(emulator/threads.cpp PROPERTIES COMPILE_OPTIONS -U_FORTIFY_SOURCE)
set_source_files_properties(emulator/instructions.cpp PROPERTIES COMPILE_OPTIONS -O3)

# They are built only when asked for. PLATFORM is dren_emulated or on_gpu.
function(cuda_program name platform)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  target_link_libraries(${name} PRIVATE ${platform} dren::dren)
  add_dependencies(${name} emulated_cublas)
endfunction()

set(test_libraries dren_operation_table GTest::gmock GTest::gtest_main)
cuda_program(emulated_tests dren_emulated ${tests} ${faults})
target_link_libraries(emulated_tests PRIVATE ${test_libraries})
cuda_program(emulated_bench dren_emulated bench.cpp)

# The dren program itself, in which --device cuda is the emulator.
cuda_program(emulated_dren dren_emulated $<TARGET_OBJECTS:dren>)
get_target_property(program_libraries dren LINK_LIBRARIES)
find_package(CLI11 REQUIRED)  # An imported target is known only in the folder that found it.
if(MPI::MPI_CXX IN_LIST program_libraries)
  find_package(MPI REQUIRED COMPONENTS CXX QUIET)
endif()
target_link_libraries(emulated_dren PRIVATE ${program_libraries})

add_test(NAME emulated COMMAND emulated_tests --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
# sm_75 has kernels of its own: two stages, plain copies and no TF32.
add_test(NAME emulated_sm75 COMMAND emulated_tests --gtest_brief=1 --gtest_filter=*Tile*:*PlansMatch*:*SelfCheck*)
set_tests_properties(emulated_sm75 PROPERTIES ENVIRONMENT DREN_EMULATED_SM=75)
add_test(NAME emulated_programs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/faults/programs ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(emulated DEPENDS emulated_tests emulated_bench emulated_dren)

if(TARGET dren_cuda)
  add_subdirectory(hardware)
endif()
