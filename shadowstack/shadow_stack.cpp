#include "shadowstack/shadow_stack.h"

#include <cstring>

#include "shadowstack/base/thread_slots.h"
#include "shadowstack/tree/call_sites.h"

namespace mxt {

struct ShadowStorage {
    // Saves the lookups in the shared tree and call sites for a call made recently.
    struct RecentCall {
        uint32_t return_address;  // The low half is enough beside the parent and the callee.
        NodeId parent;
        FrameId frame;
        NodeId node;
    };
    static constexpr unsigned recent_bits = 10;

    ShadowEntry* entries;
    size_t capacity;
    RecentCall recent[1 << recent_bits];
};

namespace {

ShadowEntry sentinel{UINTPTR_MAX, {}, {}};
ThreadSlots<ShadowStorage> storages;

// A call site serves many stacks, so most that are met have been noted, by one thread or another.
constexpr unsigned noted_bits = 15;
std::atomic<uint64_t> noted_calls[1 << noted_bits];

MXT_NOINLINE void note_call(FrameId callee, uintptr_t return_address) {
    FrameId site = code_frame(return_address);
    if (frames[site].module == NativeModuleId{}) note_call_site({site, callee, 0, 0});
}

MXT_NOINLINE NodeId look_up_call(NodeId parent, FrameId frame, uintptr_t return_address) {
    uint64_t call =
        mix(return_address, uint64_t{code_generation.load(relaxed)} << 32 | static_cast<uint32_t>(frame));
    auto& noted = noted_calls[call >> (64 - noted_bits)];
    if (return_address && noted.load(relaxed) != call) {
        note_call(frame, return_address);
        noted.store(call, relaxed);
    }
    return child_node(parent, frame);
}

}  // namespace

InternTable<CallSiteId, CallSite, 14> call_sites;
std::atomic<uint64_t> lost_shadow_entries{0};
MXT_THREAD_LOCAL ShadowStack mxt_shadow_stack{&sentinel, &sentinel, &sentinel, nullptr};

bool mxt_grow_shadow_stack() {
    ShadowStack& stack = mxt_shadow_stack;
    if (!stack.storage) stack.storage = storages.claim();
    ShadowStorage* storage = stack.storage;
    size_t depth = static_cast<size_t>(stack.top - stack.bottom);
    if (storage && depth + 1 >= storage->capacity) {
        size_t capacity = storage->capacity ? storage->capacity * 2 : 256;
        // A signal handler can allocate meanwhile, so the old entries stay readable until the switch.
        if (auto* entries =
                static_cast<ShadowEntry*>(map_pages(capacity * sizeof(ShadowEntry), Use::tables))) {
            memcpy(entries, stack.bottom, (depth + 1) * sizeof(ShadowEntry));
            stack.top = stack.bottom = &sentinel;
            std::atomic_signal_fence(std::memory_order_seq_cst);
            unmap_pages(storage->entries, storage->capacity * sizeof(ShadowEntry), Use::tables);
            storage->entries = entries;
            storage->capacity = capacity;
        }
    }
    if (!storage || depth + 1 >= storage->capacity) {
        lost_shadow_entries.fetch_add(1, relaxed);
        return false;
    }
    stack = {storage->entries + depth, storage->entries + storage->capacity - 1, storage->entries, storage};
    return true;
}

void ShadowStack::enter_filter(FrameId frame) {
    if (empty() || (top == limit && !mxt_grow_shadow_stack())) return;
    top[1] = {(top->caller_sp - 2) | 1, frame, {}};
    top++;
}

void ShadowStack::leave_filter() {
    ShadowEntry* entry = top;
    while (!entry->is_filter()) entry--;
    if (entry != bottom) top = entry - 1;
}

NodeId ShadowStack::fill_node(ShadowEntry& entry, NodeId parent) {
    uintptr_t return_address = entry.is_filter() ? 0 : entry.caller().pc;
    uint64_t hash = mix(static_cast<uint64_t>(parent) << 32 ^ return_address);
    auto& recent = storage->recent[hash >> (64 - ShadowStorage::recent_bits)];
    auto low_address = static_cast<uint32_t>(return_address);
    if (recent.parent != parent || recent.frame != entry.frame || recent.return_address != low_address) {
        recent = {low_address, parent, entry.frame, look_up_call(parent, entry.frame, return_address)};
    }
    return entry.node = recent.node;
}

__attribute__((flatten)) NodeId ShadowStack::fill_nodes() {
    ShadowEntry* entry = innermost_with_node();
    NodeId node = entry->node;
    while (entry != top) node = fill_node(*++entry, node);
    return node;
}

}  // namespace mxt
