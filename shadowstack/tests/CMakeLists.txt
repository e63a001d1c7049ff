find_package(Threads REQUIRED)

# Two builds of one source, which differ in the size of a frame, and one that cannot be unwound.
foreach(plugin IN ITEMS small large untabled)
  add_library(${plugin}_plugin MODULE plugin.c)
  target_compile_options(${plugin}_plugin PRIVATE -fno-sanitize=all -fomit-frame-pointer)
  list(APPEND plugins ${plugin}_plugin)
  list(APPEND plugin_paths ${plugin}_plugin_path="$<TARGET_FILE:${plugin}_plugin>")
endforeach()
target_compile_definitions(large_plugin PRIVATE LARGE)
target_compile_options(untabled_plugin PRIVATE -fno-asynchronous-unwind-tables -fno-unwind-tables)

file(GLOB tests CONFIGURE_DEPENDS *_test.cpp ../arch/${MIXEDTRACE_CPU}/tests/*_test.cpp)
foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE shadowstack Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_definitions(${name} PRIVATE ${plugin_paths})
  target_include_directories(${name} PRIVATE ../arch/${MIXEDTRACE_CPU}/tests)
  # Tests count their own frames, which tail calls would remove and -O3 would clone.
  target_compile_options(${name} PRIVATE -O2 -fno-optimize-sibling-calls)
  add_dependencies(${name} ${plugins})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
