// Every form of new and delete, as a program or as a library.
#include <dlfcn.h>
#include <malloc.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>
#include <thread>

struct Plain {
    char bytes[100];
};
struct alignas(32) Aligned {
    char bytes[256];
};

static void* volatile sink;

template <class T>
T* seen(T* pointer) {
    if (reinterpret_cast<uintptr_t>(sink = pointer) % alignof(T)) abort();
    return pointer;
}

extern "C" void kept() {
    seen(new Plain), seen(new Plain[3]), seen(new (std::nothrow) Plain);
    seen(new Aligned), seen(new Aligned[2]), seen(new (std::nothrow) Aligned);
    sink = malloc(76), sink = calloc(10, 10), sink = reallocarray(malloc(1), 30, 10);
}

extern "C" void released() {
    delete seen(new Plain), delete[] seen(new Plain[3]), delete seen(new (std::nothrow) Plain);
    delete seen(new Aligned), delete[] seen(new Aligned[2]), delete seen(new (std::nothrow) Aligned);
    free(realloc(aligned_alloc(64, 128), 348));
}

static void run_out_of_memory() {
    volatile size_t huge = SIZE_MAX / 4;
    printf("%p\n", static_cast<void*>(new (std::nothrow) char[huge]));
    std::set_new_handler([] {
        puts("new-handler");
        std::set_new_handler(nullptr);
    });
    try {
        sink = new char[huge];
    } catch (const std::bad_alloc&) {
        puts("bad_alloc");
    }
}

extern "C" void use_plugin() {
    dlopen("/no/such/library.so", RTLD_NOW);
    const char* error = dlerror();
    released();
    puts(std::string(error).c_str());
    if (!getenv("ENOUGH_MEMORY")) run_out_of_memory();
    std::thread(kept).join();
    // Allocators round differently, so this tells whose block it is.
    printf("%zu %zu\n", malloc_usable_size(new char[1100]), malloc_usable_size(malloc(1100)));
}

int main() { use_plugin(); }
