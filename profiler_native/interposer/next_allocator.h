// The allocator that the program would have had: whichever comes after this library.
#pragma once

#include <dlfcn.h>

#include <cstddef>

#include "profiler_native/threads/recording.h"

namespace mxt {

// Until the first call has looked them up, these point to functions that do so.
struct Allocator {
    void* (*malloc)(size_t);
    void* (*calloc)(size_t, size_t);
    void* (*realloc)(void*, size_t);
    void (*free)(void*);
};

extern Allocator next_allocator;

// Whether the program's calls reach this library's malloc.
bool is_malloc_interposed();

// dlsym allocates, and gets memory from here while there is no allocator yet. It is never given back.
extern char bootstrap_memory[8192];
MXT_INLINE bool is_bootstrap_block(const void* block) {
    return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(bootstrap_memory) <
           sizeof bootstrap_memory;
}
void* move_bootstrap_block(void* block, size_t size);

// The next definition of a function, or null. It leaves nothing behind for the program's dlerror.
void* find_next(const char* name);

// One per interposed function, as a static.
template <class Function>
class Next {
public:
    constexpr explicit Next(const char* name, void* (*find)(const char*) = find_next)
        : name_(name), find_(find) {}

    MXT_INLINE Function* get() {
        void* function = function_.load(relaxed);
        if (MXT_UNLIKELY(!function)) function_.store(function = find_(name_), relaxed);
        return reinterpret_cast<Function*>(function);
    }

private:
    const char* name_;
    void* (*find_)(const char*);
    std::atomic<void*> function_{nullptr};
};

}  // namespace mxt
