find_package(CLI11 REQUIRED)

add_subdirectory(report)

dren_library(pages pages.cpp routes.cpp sweep_figures.cpp)
target_link_libraries(dren_pages PUBLIC dren::dren dren::report)

# What the program shares with the Python package.
add_library(dren_options OBJECT command.cpp terminal.cpp train_options.cpp)
target_link_libraries(dren_options PUBLIC dren::pages PRIVATE CLI11::CLI11)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(pages|routes|sweep_figures|command|terminal|train_options)\\.cpp$")
add_executable(dren ${sources})
set_target_properties(dren PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(dren PRIVATE DREN_VERSION="${PROJECT_VERSION}")
target_link_libraries(dren PRIVATE dren_options)
# Parsing arguments takes no time, and CLI11 compiles several times as fast unoptimised.
set_source_files_properties(command.cpp PROPERTIES COMPILE_OPTIONS -O0)

option(DREN_MPI "Share work among mpirun's processes if Open MPI is found" ON)
if(DREN_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX QUIET)
endif()
if(DREN_MPI AND MPI_FOUND)
  target_link_libraries(dren PRIVATE MPI::MPI_CXX)
  set_source_files_properties(mpi.cpp PROPERTIES COMPILE_DEFINITIONS DREN_MPI)
  set_target_properties(dren PROPERTIES MPIRUN ${MPIEXEC_EXECUTABLE})
endif()

if(DREN_PYTHON)
  add_subdirectory(python)
endif()
if(DREN_TESTS)
  add_subdirectory(examples)
endif()
