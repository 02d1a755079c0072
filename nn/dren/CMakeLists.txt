find_package(nlohmann_json 3 REQUIRED)

dren_library(dren *.cpp anchored/*.cpp cache/*.cpp paper/*.cpp run/*.cpp sweep/*.cpp)
target_link_libraries(dren_dren PUBLIC dren::nn dren::data dren::weights
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# The feature cache's key covers the code that computes features, so that no other build's values are ever served.
set(patterns engine/*.h engine/*.c* data/codecs/* data/hash.h data/io/bytes.h)
foreach(name data/alignment data/image data/npy data/range data/resize data/views nn/layers nn/module nn/resnet nn/state
             nn/transformer nn/trunk nn/vit nn/dren/copies nn/dren/extraction nn/dren/model nn/dren/workload)
  list(APPEND patterns ${name}.*)
endforeach()
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB_RECURSE code CONFIGURE_DEPENDS ${patterns})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${code})
set(digest "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS}")
foreach(source ${code})
  file(SHA256 ${source} part)
  string(SHA256 digest "${digest}${part}")
endforeach()
set_source_files_properties(cache/keys.cpp PROPERTIES COMPILE_DEFINITIONS DREN_FEATURE_CODE="${digest}")
