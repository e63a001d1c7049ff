// Names that come from the program, which can make up new ones without end.
#pragma once

#include "profiler_native/model/losses.h"
#include "shadowstack/base/strings.h"

namespace mxt {

// Once such names have reached their limit, a new one is counted as lost and replaced by `stand_in`.
inline StringId intern_given_name(const char* name, const char* stand_in) {
    if (StringId id; intern_within_limit(name ? name : "", id)) return id;
    count_loss(Loss::names_past_limit);
    return intern_string(stand_in);
}

inline StringId intern_thread_name(const char* name) { return intern_given_name(name, "(other threads)"); }

}  // namespace mxt
