# The parts that neither interpose nor talk to a runtime also serve the unit tests.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS model/*.cpp format/*.cpp heaps/*.cpp)
add_library(recorder_core STATIC ${core_sources})
target_link_libraries(recorder_core PUBLIC shadowstack)

# The functions that take the place of libc's are kept apart, so that the rest can run under a sanitizer.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS capture/*.cpp coreclr/*.cpp resident/*.cpp session/*.cpp)
set(replacements ${sources})
set(replaces_libc "/(malloc|mmap|operator_new|pthread|exit_interposer|process_interposer)\\.cpp$")
list(FILTER sources EXCLUDE REGEX ${replaces_libc})
list(FILTER replacements INCLUDE REGEX ${replaces_libc})
add_library(recorder OBJECT ${sources})

if(MIXEDTRACE_TESTS)
  add_subdirectory(tests)
  # A cross build has one folder for the tests and the library, so that what they share is compiled once.
  if(NOT CMAKE_CROSSCOMPILING)
    set_target_properties(recorder PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
endif()

add_library(mixedtrace SHARED ${replacements})
target_link_libraries(mixedtrace PRIVATE recorder recorder_core dl pthread)
# Linking as C leaves the C++ runtime out, and `defs` proves that nothing needs it. Lazy binding could
# run the loader inside malloc, and threads may be in the library when the runtime drops it.
set_target_properties(mixedtrace PROPERTIES LINKER_LANGUAGE C)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
target_link_options(mixedtrace PRIVATE LINKER:-z,defs,-z,now,-z,nodelete,--gc-sections,--as-needed,-Bsymbolic)
# Zig calls musl libc.so, which auditwheel takes for a missing library. Linking with an empty one adds the name
# that musl has on Alpine. Its loader answers to both.
if(ZIG_TARGET MATCHES musl)
  file(CONFIGURE OUTPUT empty.c CONTENT "")
  add_library(alpine_libc SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  set_target_properties(alpine_libc PROPERTIES OUTPUT_NAME c.musl-${MIXEDTRACE_CPU} SOVERSION 1)
  target_link_libraries(mixedtrace PRIVATE -Wl,--no-as-needed alpine_libc -Wl,--as-needed)
  set_target_properties(mixedtrace PROPERTIES SKIP_BUILD_RPATH ON)
endif()
install(TARGETS mixedtrace LIBRARY DESTINATION mixedtrace/lib)
