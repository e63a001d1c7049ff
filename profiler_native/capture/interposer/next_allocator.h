// The allocator that the program would have had: whichever comes after this library.
#pragma once

#include <dlfcn.h>

#include <cstddef>

#include "profiler_native/model/switches.h"

namespace mxt {

// Until the first call has looked them up, these point to functions that do so.
struct Allocator {
    void* (*malloc)(size_t);
    void* (*calloc)(size_t, size_t);
    void* (*realloc)(void*, size_t);
    void (*free)(void*);
};

extern Allocator next_allocator;

// Called from inside the first malloc, which can come before any constructor has run and so before anything
// could have registered a callback. Whoever links this layer defines it.
void on_first_allocation();

// A library that was not preloaded has no "next" definitions, and must take the ones that the program uses.
void use_global_symbols();

// Whether the program's calls reach this library's malloc.
bool is_malloc_interposed();

// dlsym allocates, and gets memory from here while there is no allocator yet. It is never given back.
extern char bootstrap_memory[8192];
MXT_INLINE bool is_bootstrap_block(const void* block) {
    return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(bootstrap_memory) <
           sizeof bootstrap_memory;
}
void* move_bootstrap_block(void* block, size_t size);

// Where an interposed function would have led. Declare one with MXT_NEXT.
class alignas(16) NextSymbol {
public:
    constexpr explicit NextSymbol(const char* name) : unresolved_name_(name) {}

    // Null if nothing else defines it.
    MXT_INLINE void* address() {
        void* function = function_.load(relaxed);
        return MXT_LIKELY(function) ? function : resolve();
    }

    // Null also if it has not been looked up yet.
    MXT_INLINE void* known_address() const { return function_.load(relaxed); }

private:
    void* resolve();

    std::atomic<const char*> unresolved_name_;
    std::atomic<void*> function_{nullptr};
};

template <class Function>
struct Next : NextSymbol {
    using NextSymbol::NextSymbol;
    MXT_INLINE Function* get() { return reinterpret_cast<Function*>(address()); }
    MXT_INLINE Function* known() const { return reinterpret_cast<Function*>(known_address()); }
};

// The linker gathers these into one array.
#define MXT_NEXT(variable, symbol, ...) \
    __attribute__((section("mxt_next"))) static mxt::Next<__VA_ARGS__> variable(symbol)

// Looks them all up before the program runs. Later, dlsym would free the text that dlerror has just given the
// program, and wait for the loader's lock, whose holder may be waiting for this thread.
void resolve_next_symbols();

}  // namespace mxt
