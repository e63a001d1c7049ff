# The parts that neither interpose nor talk to a runtime also serve the unit tests.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS model/*.cpp format/*.cpp heaps/*.cpp)
add_library(recorder_core STATIC ${core_sources})
target_link_libraries(recorder_core PUBLIC shadowstack)

if(MIXEDTRACE_TESTS)
  add_subdirectory(tests)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS capture/*.cpp coreclr/*.cpp resident/*.cpp session/*.cpp)
add_library(mixedtrace SHARED ${sources})
target_link_libraries(mixedtrace PRIVATE recorder_core dl pthread)
# Linking as C leaves the C++ runtime out, and `defs` proves that nothing needs it. Lazy binding could
# run the loader inside malloc, and threads may be in the library when the runtime drops it.
set_target_properties(mixedtrace PROPERTIES LINKER_LANGUAGE C)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
target_link_options(mixedtrace PRIVATE LINKER:-z,defs,-z,now,-z,nodelete,--gc-sections,--as-needed,-Bsymbolic)
install(FILES mixedtrace.h DESTINATION mixedtrace/lib)
install(TARGETS mixedtrace LIBRARY DESTINATION mixedtrace/lib)
