// Labels come from the program and every counter is kept apart by them, so their number is limited.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

// A label's number; past the limit, the one that all further labels share.
StringId label_of(const char* text);

}  // namespace mxt
