# A C++ program with one kernel from C and one from the kernel language.
cmake_minimum_required(VERSION 3.20)
project(consumer CXX)
find_package(Nestune REQUIRED)

add_library(kernels STATIC ../make/blur.c)
target_include_directories(kernels PUBLIC ../make PRIVATE ../make/include)
target_compile_definitions(kernels PRIVATE "SCALE=1 + 1")
nestune_add_kernel(kernels ../make/blur.c)

add_executable(program main.cpp)
target_compile_options(program PRIVATE -Wall -Wextra -Werror)
target_link_libraries(program kernels)
nestune_add_kernel(program dot.ir HEADER dot.h)
