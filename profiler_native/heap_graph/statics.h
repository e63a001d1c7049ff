// Finds static fields by address. The runtime's events name no field's class, and leave out thread statics.
#pragma once

#include "profiler_native/coreclr/events.h"
#include "profiler_native/counters/strings.h"

namespace mxt {

struct StaticField {
    uintptr_t address;
    RuntimeId owner;  // 0 if the class was loaded before the profiler.
    StringId name;
    bool is_per_thread;
};

// From the profiler's callbacks. They do nothing unless graphs are wanted.
void note_class_loaded(RuntimeId type);
void forget_classes_of(RuntimeId module);
void note_thread(RuntimeId thread, bool is_running);

// Before the collection, with the names held: reads the metadata of the classes that are new.
void find_static_fields();

// These are for the heap walk, in this order, as the fields can move.
void note_ownerless_static_fields(Payload payload);
void locate_static_fields();
const StaticField* static_field_within(uintptr_t start, uint64_t length);

void forget_static_addresses();

}  // namespace mxt
