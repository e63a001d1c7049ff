// Names the offsets at which a graph's objects hold their references.
#pragma once

#include "profiler_native/coreclr/names.h"
#include "profiler_native/format/table.h"

namespace mxt {

// With the names held: a row for each instance field of these types, which are no arrays.
void add_fields(Table& rows, const Vector<TypeId>& ids);

}  // namespace mxt
