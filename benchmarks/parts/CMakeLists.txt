add_executable(parts EXCLUDE_FROM_ALL parts.cpp)
target_include_directories(parts PRIVATE ${PROJECT_SOURCE_DIR}/shadowstack/arch/${MIXEDTRACE_CPU}/tests)
target_compile_options(parts PRIVATE -fno-optimize-sibling-calls)
target_link_libraries(parts PRIVATE shadowstack ${CMAKE_DL_LIBS})
