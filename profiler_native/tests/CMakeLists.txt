find_package(Threads REQUIRED)
find_package(ZLIB)

file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
# A cross build may have no zlib for its target.
if(CMAKE_CROSSCOMPILING AND NOT ZLIB_FOUND)
  list(FILTER tests EXCLUDE REGEX "deflate_test")
endif()
foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE recorder_core Threads::Threads ${CMAKE_DL_LIBS})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
if(TARGET deflate_test)
  target_link_libraries(deflate_test PRIVATE z)
endif()

# The emulator has no /proc entries for the threads' descriptors.
if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(session)
endif()
