cmake_minimum_required(VERSION 3.20)
project(mixedtrace VERSION 0.1.0 LANGUAGES C CXX ASM)

option(MIXEDTRACE_WERROR "Treat warnings as errors" OFF)
option(MIXEDTRACE_TESTS "Build the native unit tests" OFF)
set(MIXEDTRACE_SANITIZE "" CACHE STRING "Sanitizers for the unit tests: address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(MIXEDTRACE_CPU ${CMAKE_SYSTEM_PROCESSOR})

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE MXT_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -ffunction-sections -fdata-sections -fasynchronous-unwind-tables -fno-plt
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-fno-threadsafe-statics>")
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
