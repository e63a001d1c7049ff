// Names the runtime's function and class IDs. That is left to the writer's thread, unless the IDs are about
// to die.
#pragma once

#include "profiler_native/coreclr/inlined_frames.h"
#include "profiler_native/coreclr/spelling.h"
#include "shadowstack/tree/frames.h"

namespace mxt {

enum class TypeId : uint32_t {};

struct Type {
    RuntimeId type;
    std::atomic<bool> retired;
};

extern InternTable<TypeId, Type, 12> types;

// 0 when memory is refused.
TypeId type_of(RuntimeId type);

// Names the frames and types that are new since the last call.
void name_new_code();

// Runs `action` while no ID can die and nothing else reads metadata; not at all once naming has stopped.
void hold_names(void (*action)(void* data), void* data);

template <class Action>
void hold_names(Action action) {
    hold_names([](void* data) { (*static_cast<Action*>(data))(); }, &action);
}

// Empty for what has not been named.
MethodName name_of(FrameId frame);
TypeName name_of(TypeId type);
const InlinedFrames& inlined_frames();

// The IDs and addresses of what is being unloaded get new numbers if they come back.
void forget_module(RuntimeId module);
void forget_dynamic_method(RuntimeId function);

// From then on the runtime is not called, as it is shutting down.
void stop_naming();

}  // namespace mxt
