// Names the offsets at which a graph's objects hold their references.
#pragma once

#include "profiler_native/coreclr/names.h"
#include "profiler_native/format/table.h"

namespace mxt {

// For the heap walk. Returns whether the type is an array.
bool note_referring_type(TypeId type);

// After the collection, with the names held: a row for each instance field of the noted types.
void add_fields(Table& rows);

void forget_referring_types();

}  // namespace mxt
