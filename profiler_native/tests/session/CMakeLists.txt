add_library(fake_runtime STATIC fake_runtime.cpp)

# Each of these is a process's one life, so its tests run in order.
foreach(name IN ITEMS attach_test launch_test)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE fake_runtime recorder recorder_core Threads::Threads ${CMAKE_DL_LIBS})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
