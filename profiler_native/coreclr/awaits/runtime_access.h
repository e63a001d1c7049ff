// What may be asked of the runtime while a stack is taken.
#pragma once

#include <algorithm>

#include "profiler_native/capture/logical_stacks.h"
#include "profiler_native/coreclr/assemblies.h"
#include "shadowstack/walker.h"

namespace mxt {

class RuntimeAccess {
public:
    enum Level : uint8_t {
        nothing,    // Not even malloc may be called.
        lock_free,  // The runtime is on the stack, and may hold any of its locks.
        // Managed code has called a library. That could call back, so it may wait for a GC as a callback
        // does.
        pinvoke,
        callback,
    };

    RuntimeAccess() = default;  // In a callback.
    RuntimeAccess(Walker& walker, const Registers& from, Origin origin)
        : walker_(&walker), from_(&from), origin_(origin) {}

    bool objects_can_move() const { return origin_ != Origin::callback; }

    // Outside a callback, this looks at the stack.
    Level level() const;

    // Null if it cannot be read from here.
    Metadata* metadata(RuntimeId module) const;

private:
    Walker* walker_ = nullptr;
    const Registers* from_ = nullptr;
    Origin origin_ = Origin::callback;
    mutable Level level_of_call_ = nothing;  // Until the stack has been looked at.
};

// Metadata names are UTF-16, and the ones that we look for are ASCII.
bool starts_with(const char16_t* name, const char* start);
bool is_named(const char16_t* name, const char* wanted);

template <size_t count>
bool is_named(const char16_t* name, const char* const (&wanted)[count]) {
    return std::any_of(wanted, wanted + count, [=](const char* one) { return is_named(name, one); });
}

// Tells methods, or the classes of state machines, apart.
inline uint32_t identity_of(RuntimeId module, Token token) {
    return static_cast<uint32_t>(mix(mix(module) + token) >> 32) | 1;
}

}  // namespace mxt
