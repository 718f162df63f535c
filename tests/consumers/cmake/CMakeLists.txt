# A C++ program with one kernel from C and one from the kernel language.
cmake_minimum_required(VERSION 3.20)
project(consumer CXX)
find_package(Nestune REQUIRED)

add_library(kernels STATIC ../make/blur.c ../make/gain.c)
target_include_directories(kernels PUBLIC ../make PRIVATE ../make/include)
target_compile_definitions(kernels PRIVATE "SCALE=1 + 1")
target_compile_options(kernels PRIVATE -include weight.h)
nestune_add_kernel(kernels ../make/blur.c OPTIONS --link "${CMAKE_CURRENT_SOURCE_DIR}/../make/gain.c")

add_executable(program main.cpp)
target_compile_options(program PRIVATE -Wall -Wextra -Werror)
target_link_libraries(program kernels)
nestune_add_kernel(program dot.ir HEADER dot.h)
