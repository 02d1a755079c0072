dren_library(data *.cpp codecs/*.cpp layouts/*.cpp)
target_link_libraries(dren_data PUBLIC dren::io)

find_path(DREN_STB_FOLDER stb_image.h PATH_SUFFIXES stb REQUIRED)
target_include_directories(dren_data SYSTEM PRIVATE ${DREN_STB_FOLDER})

find_path(DREN_UTF8PROC_FOLDER utf8proc.h REQUIRED)
find_library(DREN_UTF8PROC_LIBRARY utf8proc REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
target_include_directories(dren_data SYSTEM PRIVATE ${DREN_UTF8PROC_FOLDER})
target_link_libraries(dren_data PRIVATE ${DREN_UTF8PROC_LIBRARY} $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

dren_keep_fast(alignment.cpp image.cpp range.cpp resize.cpp views.cpp codecs/raster.cpp codecs/stb.cpp)
# These loops are written for the compiler to vectorise. A fused multiply-add would change the resize's weights.
set_property(SOURCE resize.cpp views.cpp APPEND PROPERTY COMPILE_OPTIONS -O3 -ffp-contract=off)
set_property(SOURCE alignment.cpp APPEND PROPERTY COMPILE_OPTIONS -O3 -fno-math-errno)

# dren_codec(NAME HEADER) uses libNAME if it is found, unless DREN_NAME is off, and defines DREN_LIBNAME as 1 or 0.
function(dren_codec name header)
  string(TOUPPER ${name} upper)
  option(DREN_${upper} "Use lib${name} if it is found" ON)
  find_path(DREN_${upper}_FOLDER ${header})
  find_library(DREN_${upper}_LIBRARY ${name})
  set(used 0)
  if(DREN_${upper} AND DREN_${upper}_FOLDER AND DREN_${upper}_LIBRARY AND NOT DREN_MINIMAL)
    set(used 1)
    target_include_directories(dren_data SYSTEM PRIVATE ${DREN_${upper}_FOLDER})
    target_link_libraries(dren_data PRIVATE ${DREN_${upper}_LIBRARY})
  else()
    message(STATUS "Building without lib${name}")
  endif()
  target_compile_definitions(dren_data PRIVATE DREN_LIB${upper}=${used})
endfunction()

dren_codec(jpeg jpeglib.h)
dren_codec(tiff tiffio.h)
dren_codec(webp webp/decode.h)
