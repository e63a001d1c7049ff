#include "profiler_native/resident/allocator.h"

#include <dlfcn.h>

#include "profiler_native/model/switches.h"

namespace mxt {
namespace {

// `struct mallinfo` and `mallinfo2`, which not every libc declares.
template <class Number>
struct Mallinfo {
    Number arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};

Mallinfo<size_t> (*wide_mallinfo)();
Mallinfo<unsigned> (*narrow_mallinfo)();
int (*jemalloc_control)(const char*, void*, size_t*, void*, size_t);
bool is_glibc;

NativeModuleId module_of(void* function) { return native_module_at(reinterpret_cast<uintptr_t>(function)); }

template <class Number>
void take(const Mallinfo<Number>& info, AllocatorFigures& figures) {
    figures = {static_cast<int64_t>(info.uordblks) + static_cast<int64_t>(info.hblkhd),
               static_cast<int64_t>(info.fordblks)};
}

int64_t jemalloc_figure(const char* name) {
    size_t value = 0, length = sizeof value;
    jemalloc_control(name, &value, &length, nullptr, 0);
    return static_cast<int64_t>(value);
}

}  // namespace

const char* find_allocator() {
    Untracked untracked;
    // The allocator comes after this library only if that has been preloaded, and comes first.
    bool is_next = module_of(dlsym(RTLD_DEFAULT, "malloc")) == module_of(reinterpret_cast<void*>(module_of));
    auto find = [&](const char* name) { return dlsym(is_next ? RTLD_NEXT : RTLD_DEFAULT, name); };
    NativeModuleId allocator = module_of(find("malloc"));
    if (allocator == NativeModuleId{}) return "";
    // libc's versions would describe a heap that nobody uses.
    auto own = [&](const char* name) {
        void* function = find(name);
        return function && module_of(function) == allocator ? function : nullptr;
    };
    is_glibc = own("gnu_get_libc_version");
    wide_mallinfo = reinterpret_cast<decltype(wide_mallinfo)>(own("mallinfo2"));
    narrow_mallinfo = reinterpret_cast<decltype(narrow_mallinfo)>(own("mallinfo"));
    jemalloc_control = reinterpret_cast<decltype(jemalloc_control)>(own("mallctl"));
    dlerror();
    return is_glibc ? "glibc" : native_module(allocator).path;
}

bool is_glibc_malloc() { return is_glibc; }

void read_allocator(AllocatorFigures& figures) {
    if (jemalloc_control) {
        uint64_t epoch = 1;
        jemalloc_control("epoch", nullptr, nullptr, &epoch, sizeof epoch);
        int64_t in_use = jemalloc_figure("stats.allocated");
        if (in_use) figures = {in_use, jemalloc_figure("stats.mapped") - in_use};
    } else if (wide_mallinfo) {
        take(wide_mallinfo(), figures);
    } else if (narrow_mallinfo) {
        take(narrow_mallinfo(), figures);
    }
}

}  // namespace mxt
