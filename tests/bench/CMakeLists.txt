add_executable(time_library time_library.cpp)
target_link_libraries(time_library PRIVATE dren::dren)
