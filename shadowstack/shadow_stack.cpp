#include "shadowstack/shadow_stack.h"

#include <cstring>

#include "shadowstack/base/thread_slots.h"

namespace mxt {

struct ShadowStorage {
    ShadowEntry* entries;
    size_t capacity;
};

namespace {

char* thread_pointer() {
#ifdef __x86_64__
    char* pointer;  // GCC has the builtin here only from version 11.
    asm("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
#else
    return static_cast<char*>(__builtin_thread_pointer());
#endif
}

ShadowEntry sentinel{UINTPTR_MAX, {}, {}};
ThreadSlots<ShadowStorage> storages;

}  // namespace

MXT_THREAD_LOCAL ShadowStack mxt_shadow_stack{&sentinel, &sentinel, &sentinel, nullptr};
intptr_t mxt_shadow_stack_offset;

__attribute__((constructor)) static void find_shadow_stack() {
    mxt_shadow_stack_offset = reinterpret_cast<char*>(&mxt_shadow_stack) - thread_pointer();
}

bool mxt_grow_shadow_stack() {
    ShadowStack& stack = mxt_shadow_stack;
    if (!stack.storage) stack.storage = storages.claim();
    ShadowStorage* storage = stack.storage;
    size_t depth = stack.depth();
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
    if (!storage || depth + 1 >= storage->capacity) return false;
    stack = {storage->entries + depth, storage->entries + storage->capacity - 1, storage->entries, storage};
    return true;
}

}  // namespace mxt
