add_executable(time_library time_library.cpp)
target_link_libraries(time_library PRIVATE dren::dren)

add_executable(label_curves label_curves.cpp)
target_link_libraries(label_curves PRIVATE dren::dren)
