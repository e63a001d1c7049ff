// The malloc family.
#include "profiler_native/capture/interposer/forward.h"

using namespace mxt;

namespace {

template <class Reallocate>
MXT_INLINE void* forward_reallocation(void* old, size_t size, Reallocate reallocate) {
    if (MXT_UNLIKELY(is_bootstrap_block(old))) return move_bootstrap_block(old, size);
    Block block;
    bool is_followed = old && begin_free(old, block);
    return forward_allocation(size, [&] {
        void* moved = reallocate();
        if (is_followed) end_free(block, moved || size == 0);
        return moved;
    });
}

// An allocator may lack the old and the newest functions, which then fall through to libc's as usual.
template <class... Arguments>
MXT_INLINE void* forward_to(Next<void*(Arguments...)>& next, size_t size, Arguments... arguments) {
    return forward_allocation(size, [&] {
        auto* function = next.get();
        return function ? function(arguments...) : nullptr;
    });
}

}  // namespace

MXT_EXPORT void* malloc(size_t size) {
    return forward_allocation(size, [=] { return next_allocator.malloc(size); });
}

MXT_EXPORT void* calloc(size_t count, size_t size) {
    return forward_allocation(count * size, [=] { return next_allocator.calloc(count, size); });
}

MXT_EXPORT void* realloc(void* old, size_t size) {
    return forward_reallocation(old, size, [=] { return next_allocator.realloc(old, size); });
}

// The next realloc would be the wrong one for a program that has an allocator linked in.
MXT_EXPORT void* reallocarray(void* old, size_t count, size_t size) {
    MXT_NEXT(next, "reallocarray", void*(void*, size_t, size_t));
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) total = SIZE_MAX;
    return forward_reallocation(old, total, [=] {
        auto* function = next.get();
        return function ? function(old, count, size) : next_allocator.realloc(old, total);
    });
}

MXT_EXPORT void free(void* block) {
    if (MXT_UNLIKELY(!block || is_bootstrap_block(block))) return;
    note_free(block);
    next_allocator.free(block);
}

MXT_EXPORT void free_sized(void* block, size_t) { free(block); }
MXT_EXPORT void free_aligned_sized(void* block, size_t, size_t) { free(block); }

MXT_EXPORT int posix_memalign(void** result, size_t alignment, size_t size) {
    MXT_NEXT(next, "posix_memalign", int(void**, size_t, size_t));
    int error = 0;
    forward_allocation(size,
                       [&] { return (error = next.get()(result, alignment, size)) ? nullptr : *result; });
    return error;
}

MXT_EXPORT void* aligned_alloc(size_t alignment, size_t size) {
    MXT_NEXT(next, "aligned_alloc", void*(size_t, size_t));
    return forward_to(next, size, alignment, size);
}

MXT_EXPORT void* memalign(size_t alignment, size_t size) {
    MXT_NEXT(next, "memalign", void*(size_t, size_t));
    return forward_to(next, size, alignment, size);
}

MXT_EXPORT void* valloc(size_t size) {
    MXT_NEXT(next, "valloc", void*(size_t));
    return forward_to(next, size, size);
}

MXT_EXPORT void* pvalloc(size_t size) {
    MXT_NEXT(next, "pvalloc", void*(size_t));
    return forward_to(next, size, size);
}
