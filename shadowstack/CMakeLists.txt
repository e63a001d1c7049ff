file(GLOB sources CONFIGURE_DEPENDS
  *.cpp base/*.cpp clr_internals/*.cpp tree/*.cpp unwind/*.cpp unwind/${MIXEDTRACE_CPU}/*.cpp arch/${MIXEDTRACE_CPU}/*.S)
if(MIXEDTRACE_CPU STREQUAL x86_64)
  list(FILTER sources EXCLUDE REGEX "/xdata\\.cpp")
endif()
add_library(shadowstack STATIC ${sources})
# Packing the walk's registers into vectors lengthens each step.
target_compile_options(shadowstack PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-tree-slp-vectorize>)

if(MIXEDTRACE_SANITIZE MATCHES undefined)
  # GCC's null check misfires on the address of the thread-local shadow stack. ASan still catches a real null.
  set_source_files_properties(walker.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=null)
endif()

if(MIXEDTRACE_TESTS)
  add_subdirectory(tests)
endif()
