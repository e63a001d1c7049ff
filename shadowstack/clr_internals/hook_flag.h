// Gives single methods enter and leave hooks, while precompiled code stays in use.
//
// The runtime reads COR_PRF_MONITOR_ENTERLEAVE at two moments: a method that starts compiling while it is set
// can get hooks, and a module that loads while it is set loses its precompiled code. So the flag is set only
// from JITCompilationStarted until the JIT calls the function mapper, and never while a module loads.
//
// Tested on .NET 6 and 8 to 11, as are the registers in which arch/*/hooks.S gets its arguments. A
// method that misses its hooks is unwound like any other, and so is one whose hook got wrong arguments,
// because its entry matches no frame. Registers that a newer JIT expects a hook to preserve cannot be
// checked, so untested versions get no hooks unless the user asks for them.
#pragma once

#include <algorithm>

#include "shadowstack/base/vector.h"

namespace mxt {

class HookFlag {
public:
    // `set` changes the flag in the event mask, and returns false if the runtime refuses.
    explicit constexpr HookFlag(bool (*set)(bool)) : set_(set) {}

    void begin_compilation() {
        change([&] { compilations_++; });
    }
    void end_compilation() {
        change([&] { compilations_--; });
    }
    void begin_module_load(uintptr_t module) {
        change([&] { loading_.push(module); });
    }

    // Call this for an unload too: a load that loses a race to another thread can end with one.
    void end_module_load(uintptr_t module) {
        change([&] {
            loading_.shorten(static_cast<size_t>(std::remove(loading_.begin(), loading_.end(), module) -
                                                 loading_.begin()));
        });
    }

private:
    template <class Action>
    void change(Action action) {
        Locked locked(lock_);
        action();
        bool is_wanted = compilations_ && loading_.empty();
        if (is_wanted != is_set_ && set_(is_wanted)) is_set_ = is_wanted;
    }

    bool (*set_)(bool);
    SpinLock lock_;
    int compilations_ = 0;
    Vector<uintptr_t> loading_;
    bool is_set_ = false;
};

}  // namespace mxt
