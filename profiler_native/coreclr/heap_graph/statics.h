// Finds static fields by address. To the heap walk they are only elements of the runtime's arrays.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "shadowstack/base/strings.h"

namespace mxt {

struct StaticField {
    uintptr_t address;
    RuntimeId owner;
    StringId name;
    bool is_per_thread;
};

// From the profiler's callbacks.
void note_class_loaded(RuntimeId type);
void note_thread(RuntimeId thread, bool is_running);

// Before the collection, with the names held: reads the metadata of the classes that are new.
void find_static_fields();

// These are for the heap walk, in this order, as the fields can move.
void locate_static_fields();
const StaticField* static_field_within(uintptr_t start, uint64_t length);

void forget_static_addresses();

}  // namespace mxt
