// The hooked methods that are running on each thread, kept by the enter and leave hooks in arch/.
//
// An entry tells the walker that a call is still the same call, so its callers need not be looked at again.
// An exception removes frames without a leave hook, and their entries stay until the next hook. That is
// harmless, because the walker trusts an entry only when it finds hooked code of that method running in the
// entry's place: the enter hook of that call has replaced any older entry there.
#pragma once

#include "shadowstack/tree/frames.h"

namespace mxt {

// The hooks depend on this layout. They store `method` and clear `callers` with one write.
struct alignas(16) ShadowEntry {
    uintptr_t caller_sp;
    FrameId method;
    uint32_t callers;  // How many frames of the last walk lead to this call; 0 until a walk has seen it.
};

// Entries are popped by stack pointer, never by identity, so that the next hook also removes those that an
// exception has left behind.
struct ShadowStack {
    ShadowEntry* top;    // The bottom entry is a sentinel with the highest caller_sp.
    ShadowEntry* limit;  // When `top` gets here, the enter hook calls mxt_grow_shadow_stack.
    ShadowEntry* bottom;
    struct ShadowStorage* storage;

    size_t depth() const { return static_cast<size_t>(top - bottom); }

    // Pops the entries whose caller's stack pointer is at or below `sp`.
    void pop_to(uintptr_t sp) {
        while (top->caller_sp <= sp) top--;
    }
};

extern "C" {
extern MXT_THREAD_LOCAL ShadowStack mxt_shadow_stack;
// From the thread pointer. The hooks cannot afford the call with which musl finds a thread-local variable.
extern intptr_t mxt_shadow_stack_offset __attribute__((visibility("hidden")));

// For SetEnterLeaveFunctionHooks3, with the function ID's frame number as their argument. A tail call is a
// leave.
void mxt_enter_hook();
void mxt_leave_hook();

// Makes room for one more entry on this thread, or returns false. A call without an entry is just unwound.
bool mxt_grow_shadow_stack();
}

}  // namespace mxt
