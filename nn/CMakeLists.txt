dren_library(nn *.cpp neighbours/*.cpp statistics/*.cpp)
target_link_libraries(dren_nn PUBLIC dren::engine)

if(NOT DREN_ENGINE_ONLY)
  add_subdirectory(dren)
endif()
