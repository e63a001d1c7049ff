#include "profiler_native/capture/interposer/next_allocator.h"

#include <algorithm>
#include <cstring>

#include "profiler_native/capture/interposer/imports.h"

namespace mxt {

alignas(16) char bootstrap_memory[8192];

namespace {

std::atomic<size_t> bootstrap_used{0};
MXT_THREAD_LOCAL bool is_looking_up;
bool has_been_called;
bool uses_global_symbols;

void* find_next(const char* name) {
    Untracked untracked;
    KeepErrno keep;
    void* function = uses_global_symbols ? find_global(name) : dlsym(RTLD_NEXT, name);
#ifndef __GLIBC__
    // With musl, nothing is "next" after a library that is outside the global scope.
    if (!function && !dlsym(RTLD_DEFAULT, "mixedtrace_version")) {
        dlerror();
        function = dlsym(RTLD_DEFAULT, name);
    }
#endif
    if (!function) dlerror();
    return function;
}

void* bootstrap_allocate(size_t size) {
    if (size > sizeof bootstrap_memory) return nullptr;
    size_t rounded = (size + 16) & ~size_t{15};
    size_t offset = bootstrap_used.fetch_add(rounded, relaxed);
    return offset + rounded <= sizeof bootstrap_memory ? bootstrap_memory + offset : nullptr;
}

// Returns false when called from within the lookup itself.
bool look_up_allocator() {
    if (is_looking_up) return false;
    is_looking_up = true;
    Allocator found{
        reinterpret_cast<decltype(Allocator::malloc)>(find_next("malloc")),
        reinterpret_cast<decltype(Allocator::calloc)>(find_next("calloc")),
        reinterpret_cast<decltype(Allocator::realloc)>(find_next("realloc")),
        reinterpret_cast<decltype(Allocator::free)>(find_next("free")),
    };
    next_allocator = found;
    has_been_called = true;
    is_looking_up = false;
    // Other libraries' constructors can run before this one's, and what they allocate counts.
    on_first_allocation();
    return true;
}

}  // namespace

Allocator next_allocator{
    [](size_t size) { return look_up_allocator() ? next_allocator.malloc(size) : bootstrap_allocate(size); },
    [](size_t count, size_t size) {
        return look_up_allocator() ? next_allocator.calloc(count, size) : bootstrap_allocate(count * size);
    },
    [](void* block, size_t size) {
        return look_up_allocator() ? next_allocator.realloc(block, size)
               : block             ? nullptr
                                   : bootstrap_allocate(size);
    },
    [](void* block) {
        if (look_up_allocator()) next_allocator.free(block);
    },
};

void use_global_symbols() { uses_global_symbols = true; }

bool is_malloc_interposed() { return has_been_called; }

void* move_bootstrap_block(void* block, size_t size) {
    void* moved = next_allocator.malloc(size);
    auto available =
        static_cast<size_t>(bootstrap_memory + sizeof bootstrap_memory - static_cast<char*>(block));
    return moved ? memmove(moved, block, std::min(size, available)) : nullptr;
}

void* NextSymbol::resolve() {
    if (const char* name = unresolved_name_.load(acquire)) {
        function_.store(find_next(name), relaxed);
        unresolved_name_.store(nullptr, release);
    }
    return function_.load(relaxed);
}

extern NextSymbol first_next_symbol[] __asm__("__start_mxt_next") __attribute__((visibility("hidden")));
extern NextSymbol end_of_next_symbols[] __asm__("__stop_mxt_next") __attribute__((visibility("hidden")));

void resolve_next_symbols() {
    for (NextSymbol* symbol = first_next_symbol; symbol != end_of_next_symbols; symbol++) symbol->address();
}

}  // namespace mxt
