// What a trace says of the process and of how it was recorded, and where it goes.
#pragma once

#include "profiler_native/model/options.h"

namespace mxt {

// Where the trace goes. The path is absolute, because the program may change directory later.
StringId absolute_output_path(const Options& options);

void add_process_properties(const Options& options);

}  // namespace mxt
