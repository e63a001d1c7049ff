# Cross-compiles with Zig. ZIG is its executable, ZIG_TARGET a target with the oldest C library to run on,
# such as aarch64-linux-gnu.2.28, and ZIG_CPU the oldest processor.
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${ZIG_TARGET})
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET ZIG_CPU)
# Linking a C++ program would make Zig build its C++ library, which the recorder does not use.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_CXX_COMPILER_ID_FLAGS_ALWAYS -c)
set(CMAKE_C_COMPILER_ID_FLAGS_ALWAYS -c)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

set(target --target=${ZIG_TARGET} -mcpu=${ZIG_CPU})
set(CMAKE_C_COMPILER ${ZIG} cc ${target})
set(CMAKE_CXX_COMPILER ${ZIG} c++ ${target})
set(CMAKE_ASM_COMPILER ${ZIG} cc ${target})
foreach(language IN ITEMS C CXX ASM)
  set(CMAKE_${language}_ARCHIVE_CREATE "\"${ZIG}\" ar qcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "")
endforeach()
