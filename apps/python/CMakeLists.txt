find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(dren_python NB_SUPPRESS_WARNINGS module.cpp worker.cpp)
target_link_libraries(dren_python PRIVATE dren_options)
target_compile_definitions(dren_python PRIVATE DREN_VERSION="${PROJECT_VERSION}")
# The engine, stb_image and the CUDA runtime stay private, since other modules in the process may have their own.
target_link_options(dren_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(dren_python PROPERTIES OUTPUT_NAME _core)

if(SKBUILD)
  # Libraries that were found outside the system's folders, as in a conda environment, must be found there again.
  set_target_properties(dren dren_python PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS dren_python DESTINATION dren COMPONENT python)
  install(TARGETS dren DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
