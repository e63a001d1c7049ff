file(GLOB sources CONFIGURE_DEPENDS *.cpp unwind/*.cpp arch/${MIXEDTRACE_CPU}/*.cpp arch/${MIXEDTRACE_CPU}/*.S)
add_library(shadowstack STATIC ${sources})

if(MIXEDTRACE_TESTS)
  add_subdirectory(tests)
endif()
