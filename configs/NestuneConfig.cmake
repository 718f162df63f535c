# Applies saved schedules in a CMake build (3.20 or later). Load it with find_package(Nestune), or include it.
#
#   nestune_add_kernel(TARGET SOURCE [SCHEDULE file] [HEADER name] [OPTIONS option...])
#
# SOURCE is a .ir file, or a .c file that the result replaces as a whole. SCHEDULE is by default the .yaml beside it.
# HEADER is a .h for the target to include, or a .f90 module for it to use. OPTIONS go to `tune apply`.
# Call it in the directory that defines the target.
cmake_policy(PUSH)
cmake_policy(VERSION 3.20...3.25)

find_program(NESTUNE_TUNE tune REQUIRED HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" "${CMAKE_CURRENT_LIST_DIR}/../build")
enable_language(C)
find_package(OpenMP REQUIRED COMPONENTS C)

# What the target's compiler is told that changes what a C source says.
function(nestune_source_flags target result)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${configuration}}")
  get_property(options TARGET ${target} PROPERTY COMPILE_OPTIONS)
  string(GENEX_STRIP "${options}" options)
  foreach(option IN LISTS options)
    if(option MATCHES "^SHELL:(.*)")
      separate_arguments(option UNIX_COMMAND "${CMAKE_MATCH_1}")
    endif()
    list(APPEND flags ${option})
  endforeach()
  string(REGEX REPLACE ";-(isystem|iquote);?" ";-I" flags ";${flags}")
  string(REGEX REPLACE ";(-[IDU]);" ";\\1" flags "${flags}")
  string(REPLACE ";-include;" ";--include=" flags "${flags}")
  list(FILTER flags INCLUDE REGEX "^(-[IDU].|--include=)")
  set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  set(${result}
      "$<$<BOOL:${includes}>:-I$<JOIN:${includes},$<SEMICOLON>-I>>"
      "$<$<NOT:$<STREQUAL:${definitions},>>:-D$<JOIN:${definitions},$<SEMICOLON>-D>>"
      ${flags}
      "$<FILTER:$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>,INCLUDE,^-[IDU].>"
      PARENT_SCOPE)
endfunction()

function(nestune_add_kernel target source)
  cmake_parse_arguments(PARSE_ARGV 2 kernel "" "SCHEDULE;HEADER" "OPTIONS")
  if(kernel_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "nestune_add_kernel takes SCHEDULE, HEADER and OPTIONS, not ${kernel_UNPARSED_ARGUMENTS}")
  endif()
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET source STEM LAST_ONLY stem)
  cmake_path(GET source PARENT_PATH source_folder)
  if(NOT kernel_SCHEDULE)
    set(kernel_SCHEDULE "${source_folder}/${stem}.yaml")
  endif()
  cmake_path(ABSOLUTE_PATH kernel_SCHEDULE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.nestune")
  file(MAKE_DIRECTORY "${folder}")
  if(kernel_HEADER)
    set(header "${folder}/${kernel_HEADER}")
    list(APPEND kernel_OPTIONS --header "${header}")
    target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  else()
    set(header "")
  endif()

  if(source MATCHES "\\.c$")
    set(output "${folder}/${stem}.tuned.c")
    nestune_source_flags(${target} flags)
    string(REGEX MATCHALL "--link[=;][^;]+" linked "${kernel_OPTIONS}")
    string(REGEX REPLACE "--link[=;]" "" linked "${linked}")
    set(tracking COMMAND "${CMAKE_C_COMPILER}" "${flags}" -M -MQ "${output}" "${source}" ${linked} > "${output}.d"
                 DEPFILE "${output}.d")
    set_source_files_properties("${source}" PROPERTIES HEADER_FILE_ONLY TRUE)
    # The kernel is optimised in every configuration, as one from a .ir file is.
    set(level "$<$<NOT:$<CONFIG:Release,RelWithDebInfo>>:-O2>")
    set_source_files_properties("${output}" PROPERTIES COMPILE_OPTIONS
                                                       "${level};${OpenMP_C_FLAGS};-iquote${source_folder}")
  else()
    set(output "${folder}/${stem}.tuned.o")
    set(flags "")
    set(tracking "")
  endif()
  add_custom_command(
    OUTPUT "${output}" ${header}
    COMMAND "${NESTUNE_TUNE}" apply "${source}" "${kernel_SCHEDULE}" "${flags}" ${kernel_OPTIONS} -o "${output}"
    ${tracking}
    DEPENDS "${source}" "${kernel_SCHEDULE}" "${NESTUNE_TUNE}"
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${target} PRIVATE "${output}" ${header})
  # Unlike target_link_libraries, this does not fix which of its two signatures the caller may use.
  foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
    set_property(TARGET ${target} APPEND PROPERTY ${property} ${OpenMP_C_LIBRARIES} m ${CMAKE_DL_LIBS})
  endforeach()
endfunction()

cmake_policy(POP)
