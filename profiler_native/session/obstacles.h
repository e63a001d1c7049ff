// Why a runtime would not load the profiler.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

inline constexpr char profiler_id_text[] = "{6D697865-6474-4261-8365-2D6D78740001}";

// Whether this process's variables put the profiler in the main slot, and not beside another.
bool is_main_profiler();

// Looks at this process's variables, which a wrapper script may have changed since the launcher checked
// them. Returns true, with the cause and the cure in `obstacle`, if one keeps the profiler out.
bool find_profiler_obstacle(Text& obstacle);

}  // namespace mxt
