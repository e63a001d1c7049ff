// What each class has to do with awaiting, and where its fields lie.
#pragma once

#include "profiler_native/coreclr/awaits/runtime_access.h"
#include "profiler_native/coreclr/names.h"

namespace mxt {

// An offset of 0 means that the class has no such field.
struct Shape {
    RuntimeId type;
    const Type* record;
    bool is_task;
    bool is_object_array;
    uint32_t link;          // The reference that leads towards the awaiter.
    uint32_t wrapped_link;  // The one that does if `link` leads back to the object itself.

    // For a box, which holds the state machine of a suspended method.
    bool machine_is_class;  // As it is for an async iterator, and in a debug build.
    uint32_t machine;
    TypeId machine_type;
    uint32_t identity;  // As for the frames of the machine's MoveNext.
    uint32_t state;     // These two count from the machine's `this`.
    uint32_t iterator_link;

    // For the task of runtime async methods.
    uint32_t chain;
    uint32_t flags;
    // For the base class of their continuations, whose `link` is the caller's continuation.
    uint32_t resume_info;

    bool is_of(RuntimeId wanted) const { return type == wanted && !record->retired.load(relaxed); }
    bool is_box() const { return machine != 0; }
    bool is_runtime_async() const { return chain && flags; }
    bool is_continuation() const { return resume_info && link; }
    bool holds_awaiters() const { return is_box() || is_runtime_async(); }
};

// In front of the table of all shapes, since an await asks for several.
inline constexpr unsigned recent_shape_bits = 10;
inline std::atomic<const Shape*> recent_shapes[1 << recent_shape_bits];

inline std::atomic<const Shape*>& recent_shape(RuntimeId type) {
    return recent_shapes[mix(type) >> (64 - recent_shape_bits)];
}

// The slow part of shape_of.
const Shape* find_shape(RuntimeId type, const RuntimeAccess& access);

// `type` can be any word. Null if it is no class, or if the runtime cannot be asked now.
MXT_INLINE const Shape* shape_of(RuntimeId type, const RuntimeAccess& access) {
    const Shape* shape = recent_shape(type).load(acquire);
    return MXT_LIKELY(shape && shape->is_of(type)) ? shape : find_shape(type, access);
}

// The same in a callback, for a class that the runtime has given.
const Shape* shape_of_class(RuntimeId type);

// The same as a Shape's `identity`, for a machine's own class. 0 if `type` is no class.
uint32_t identity_of_class(RuntimeId type);

}  // namespace mxt
