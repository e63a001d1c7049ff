// The managed methods running on each thread, kept by the enter and leave hooks in arch/.
#pragma once

#include "shadowstack/arch/registers.h"
#include "shadowstack/tree/call_tree.h"

namespace mxt {

// The hooks depend on this layout. They store `frame` and clear `node` with one write.
struct alignas(16) ShadowEntry {
    uintptr_t caller_sp;
    FrameId frame;
    NodeId node;  // The stack up to here; 0 until an allocation asks.

#ifdef MXT_HOOK_KEEPS_FRAME_RECORD
    uintptr_t caller_fp = 0;
    uintptr_t link = 0;
    Registers caller() const { return {code_address(link), caller_sp, caller_fp}; }
#else
    Registers caller() const { return {return_address_below(caller_sp), caller_sp, 0}; }
#endif

    // Real stack pointers are aligned, so the lowest bit is free to mark a filter's entry.
    bool is_filter() const { return caller_sp & 1; }
};

// Entries are popped by stack pointer, never by identity, so frames that an exception or a tail call
// took away without a leave hook go at the next hook.
struct ShadowStack {
    ShadowEntry* top;    // The bottom entry is a sentinel with the highest caller_sp.
    ShadowEntry* limit;  // When `top` gets here, the enter hook calls mxt_grow_shadow_stack.
    ShadowEntry* bottom;
    struct ShadowStorage* storage;

    bool empty() const { return top == bottom; }

    // Pops the entries whose caller's stack pointer is at or below `sp`.
    void pop_to(uintptr_t sp) {
        while (top->caller_sp <= sp) top--;
    }

    // An exception filter runs on top of the frames that threw, and has no hooks.
    void enter_filter(FrameId frame);
    void leave_filter();

    bool has_node() const { return top->node != NodeId{} || empty(); }
    MXT_INLINE NodeId node() { return has_node() ? top->node : fill_nodes(); }

    // For a caller that puts frames of its own between the entries.
    ShadowEntry* innermost_with_node() const {
        ShadowEntry* entry = top;
        while (entry->node == NodeId{} && entry != bottom) entry--;
        return entry;
    }
    NodeId fill_node(ShadowEntry& entry, NodeId parent);

private:
    NodeId fill_nodes();
};

extern "C" {
extern MXT_THREAD_LOCAL ShadowStack mxt_shadow_stack;

// For SetEnterLeaveFunctionHooks3, with a FrameId in place of the function ID. A tail call is a leave.
void mxt_enter_hook();
void mxt_leave_hook();

// Makes room for one more entry on this thread, or returns false.
bool mxt_grow_shadow_stack();
}

// How many calls could not be pushed for lack of memory.
extern std::atomic<uint64_t> lost_shadow_entries;

}  // namespace mxt
