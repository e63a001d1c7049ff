// C++ new and delete, which jemalloc and others serve without malloc. The operators are declared by their
// mangled names. std::bad_alloc passes through them, so they hold nothing that would need cleaning up.
#include <initializer_list>

#include "profiler_native/capture/interposer/forward.h"

using namespace mxt;

#if UINTPTR_MAX == UINT64_MAX
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define NOTHROW "RKSt9nothrow_t"
#define ALIGN "St11align_val_t"

namespace {

// A C program that opens a C++ library has the C++ runtime outside the global scope, where these operators
// displace it. They then do its work themselves.
void* allocate_plainly(size_t size, const void* = nullptr) { return next_allocator.malloc(size ? size : 1); }
void* allocate_plainly(size_t size, size_t alignment, const void* = nullptr) {
    MXT_NEXT(next, "memalign", void*(size_t, size_t));
    return next.get()(alignment, size ? size : 1);
}

// Only the displaced operator can call the new-handler and throw.
MXT_NOINLINE void* find_displaced(const char* symbol) {
    Untracked untracked;
    KeepErrno keep;
    // The loader's own allocations clear it, and the displaced operator may come back here for another.
    uintptr_t outer_caller = this_thread.outer_caller;
    Dl_info caller{};
    dladdr(reinterpret_cast<void*>(outer_caller), &caller);
    void* function = nullptr;
    for (const char* path : {"libstdc++.so.6", "libc++.so.1", caller.dli_fname}) {
        void* library = !function && path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
        if (library && !dlsym(library, "mixedtrace_version")) function = dlsym(library, symbol);
    }
    dlerror();
    this_thread.outer_caller = outer_caller;
    return function;
}

template <class... Rest>
MXT_INLINE void* forward_new(Next<void*(size_t, Rest...)>& next, const char* symbol, size_t size,
                             Rest... rest) {
    auto* function = next.get();
    if (!this_thread.outer_caller)
        this_thread.outer_caller = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
    void* block = forward_allocation(size, [&]() -> void* {
        if (MXT_UNLIKELY(!function)) {
            if (void* plain = allocate_plainly(size, rest...)) return plain;
            if (!(function = reinterpret_cast<decltype(function)>(find_displaced(symbol)))) return nullptr;
        }
        return function(size, rest...);
    });
    this_thread.outer_caller = 0;
    return block;
}

// If the operator calls free, that finds the block gone already.
template <class... Rest>
MXT_INLINE void forward_delete(Next<void(void*, Rest...)>& next, const char*, void* block, Rest... rest) {
    if (block) note_free(block);
    auto* function = next.get();
    function ? function(block, rest...) : next_allocator.free(block);
}

}  // namespace

#define INTERPOSE(result, function, symbol, forward, parameters, ...) \
    MXT_EXPORT result function parameters __asm__(symbol);            \
    result function parameters {                                      \
        MXT_NEXT(next, symbol, result parameters);                    \
        return forward(next, symbol, __VA_ARGS__);                    \
    }

#define NEW(name, suffix, parameters, ...)                                           \
    INTERPOSE(void*, name, "_Znw" SIZE suffix, forward_new, parameters, __VA_ARGS__) \
    INTERPOSE(void*, name##_array, "_Zna" SIZE suffix, forward_new, parameters, __VA_ARGS__)

#define DELETE(name, suffix, parameters, ...)                                       \
    INTERPOSE(void, name, "_ZdlPv" suffix, forward_delete, parameters, __VA_ARGS__) \
    INTERPOSE(void, name##_array, "_ZdaPv" suffix, forward_delete, parameters, __VA_ARGS__)

NEW(new_plain, "", (size_t size), size)
NEW(new_nothrow, NOTHROW, (size_t size, const void* tag), size, tag)
NEW(new_aligned, ALIGN, (size_t size, size_t alignment), size, alignment)
NEW(new_aligned_nothrow, ALIGN NOTHROW, (size_t size, size_t alignment, const void* tag), size, alignment,
    tag)

DELETE(delete_plain, "", (void* block), block)
DELETE(delete_sized, SIZE, (void* block, size_t size), block, size)
DELETE(delete_nothrow, NOTHROW, (void* block, const void* tag), block, tag)
DELETE(delete_aligned, ALIGN, (void* block, size_t alignment), block, alignment)
DELETE(delete_sized_aligned, SIZE ALIGN, (void* block, size_t size, size_t alignment), block, size, alignment)
DELETE(delete_aligned_nothrow, ALIGN NOTHROW, (void* block, size_t alignment, const void* tag), block,
       alignment, tag)
