cmake_minimum_required(VERSION 3.20)
project(mixedtrace VERSION 0.1.0 LANGUAGES NONE)

option(MIXEDTRACE_WERROR "Treat warnings as errors" OFF)
option(MIXEDTRACE_TESTS "Build the native unit tests" OFF)
set(MIXEDTRACE_SANITIZE "" CACHE STRING "Sanitizers for the unit tests: address,undefined or thread")
set(MIXEDTRACE_PREBUILT "" CACHE PATH "A folder of recorders to install, in place of compiling one")

install(FILES profiler_native/mixedtrace.h DESTINATION mixedtrace/lib)
# The package reads the tables of options from the sources, and builds them for a target that it does not carry.
if(MIXEDTRACE_PREBUILT)
  install(DIRECTORY ${MIXEDTRACE_PREBUILT}/ DESTINATION mixedtrace/lib USE_SOURCE_PERMISSIONS)
  install(DIRECTORY profiler_native/model DESTINATION mixedtrace/native/profiler_native FILES_MATCHING PATTERN *.def)
  return()
elseif(SKBUILD)
  install(FILES CMakeLists.txt DESTINATION mixedtrace/native)
  install(DIRECTORY cmake profiler_native shadowstack DESTINATION mixedtrace/native PATTERN tests EXCLUDE)
endif()

enable_language(C CXX ASM)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
# So that a checkout tests and times the code that a wheel has.
set(CMAKE_CXX_FLAGS_RELWITHDEBINFO "${CMAKE_CXX_FLAGS_RELEASE} -g")
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# A 64-bit kernel can run a 32-bit system, so the compiler's pointer size decides.
set(system "${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_SIZEOF_VOID_P}")
if(system MATCHES "^(x86_64|aarch64) 8$")
  set(MIXEDTRACE_CPU ${CMAKE_SYSTEM_PROCESSOR})
elseif(system MATCHES "^(arm.*|aarch64) 4$")
  set(MIXEDTRACE_CPU arm)
  add_compile_options(-marm) # See shadowstack/arch/arm/registers.h.
else()
  message(FATAL_ERROR "mixedtrace runs on x86-64, AArch64 and 32-bit ARM, not on "
    "${CMAKE_SYSTEM_PROCESSOR} with ${CMAKE_SIZEOF_VOID_P}-byte pointers")
endif()

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 MXT_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -ffunction-sections -fdata-sections -fasynchronous-unwind-tables
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-fno-threadsafe-statics>")
if(NOT MIXEDTRACE_CPU STREQUAL arm)
  add_compile_options(-fno-plt)
endif()
if(MIXEDTRACE_CPU STREQUAL x86_64)
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fomit-frame-pointer>) # GCC's default, but not Zig's.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-mprfchw>) # Processors without it ignore the instruction.
  # With musl, this makes the call that finds a thread-local variable two instructions that spoil no register.
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-mtls-dialect=gnu2 has_tls_descriptors)
  if(has_tls_descriptors)
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-mtls-dialect=gnu2>)
  endif()
endif()
if(MIXEDTRACE_WERROR)
  add_compile_options(-Werror)
endif()
if(MIXEDTRACE_SANITIZE)
  add_compile_definitions(MXT_SANITIZED)
  add_compile_options(-fsanitize=${MIXEDTRACE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${MIXEDTRACE_SANITIZE})
endif()
if(MIXEDTRACE_TESTS)
  enable_testing()
endif()

add_subdirectory(shadowstack)
if(MIXEDTRACE_TESTS)
  add_subdirectory(benchmarks/parts)
endif()
add_subdirectory(profiler_native)
