// For a function that must leave no frame of its own below the one that it calls.
#pragma once

#ifdef __clang__
#define ENDS_IN_JUMP
#define JUMP_TO [[clang::musttail]] return
#else
#define ENDS_IN_JUMP __attribute__((optimize("O2", "optimize-sibling-calls")))
#define JUMP_TO return
#endif
