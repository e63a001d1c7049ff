// What each class has to do with awaiting, and where its fields lie.
#pragma once

#include "profiler_native/coreclr/awaits/runtime_access.h"
#include "profiler_native/coreclr/names.h"

namespace mxt {

// An offset of 0 means that the class has no such field.
struct Shape {
    RuntimeId type;
    TypeId type_id;
    bool is_task;
    bool is_object_array;
    uint32_t link;  // The reference that leads towards the awaiter.

    // The rest is for a box, which holds the state machine of a suspended method.
    bool machine_is_class;  // As it is for an async iterator, and in a debug build.
    uint32_t machine;
    TypeId machine_type;
    uint32_t identity;  // As for the frames of the machine's MoveNext.
    uint32_t state;     // These two count from the machine's `this`.
    uint32_t iterator_link;

    bool is_box() const { return machine != 0; }
};

// `type` can be any word. Null if it is no class, or if the runtime cannot be asked now.
const Shape* shape_of(RuntimeId type, const RuntimeAccess& access);

// The same in a callback, for a class that the runtime has given.
const Shape* shape_of_class(RuntimeId type);

// The same as a Shape's `identity`, for a machine's own class. 0 if `type` is no class.
uint32_t identity_of_class(RuntimeId type);

}  // namespace mxt
