// The mmap family, dlopen, and the functions for a library's own pool.
#undef _FILE_OFFSET_BITS  // It would turn mmap into mmap64, and a 32-bit program can call either.
#undef _TIME_BITS
#include <stdarg.h>
#include <sys/mman.h>

#include "profiler_native/capture/interposer/next_allocator.h"
#include "profiler_native/capture/interposer/tail_call.h"
#include "profiler_native/capture/mappings/callers.h"
#include "profiler_native/capture/mappings/libraries.h"
#include "profiler_native/capture/mappings/mapped_heap.h"
#include "profiler_native/capture/native_blocks.h"
#include "profiler_native/mixedtrace.h"

using namespace mxt;

namespace {

// Allocators map memory while they start, when dlsym would call back into them. So until the next definition
// has been looked up, a call goes straight to the kernel.
template <class Function, class... Arguments>
MXT_INLINE auto pass_on(const Next<Function>& next, long system_call, Arguments... arguments) {
    auto* function = next.known();
    return function ? function(arguments...)
                    : (decltype(function(arguments...)))syscall(system_call, arguments...);
}

#if defined(__GLIBC__) && defined(SYS_mmap2)
MXT_NEXT(next_mmap, "mmap64", void*(void*, size_t, int, int, int, int64_t));
#else
MXT_NEXT(next_mmap, "mmap", void*(void*, size_t, int, int, int, int64_t));
#endif

MXT_INLINE void* pass_on_map(void* hint, size_t size, int protection, int flags, int file, int64_t offset) {
#ifdef SYS_mmap2
    // This call takes its offset in pages.
    if (!next_mmap.known()) {
        return reinterpret_cast<void*>(
            syscall(SYS_mmap2, hint, size, protection, flags, file, static_cast<long>(offset >> 12)));
    }
    return next_mmap.known()(hint, size, protection, flags, file, offset);
#else
    return pass_on(next_mmap, SYS_mmap, hint, size, protection, flags, file, offset);
#endif
}

MXT_INLINE bool is_recording() { return switches.active.load(relaxed); }

MXT_INLINE void* map(void* hint, size_t size, int protection, int flags, int file, int64_t offset) {
    void* address = pass_on_map(hint, size, protection, flags, file, offset);
    if (!is_recording()) return address;
    if (address != MAP_FAILED) {
        note_map({address, size}, hint, protection, flags, file, caller_registers());
    } else if (errno == ENOMEM && protection != PROT_NONE && !hint) {
        // Programs probe for the largest reservation and for a free address, and expect to be refused.
        count_failed_mapping(size, caller_registers());
    }
    return address;
}

}  // namespace

MXT_EXPORT void* mmap(void* hint, size_t size, int protection, int flags, int file, off_t offset) {
    return map(hint, size, protection, flags, file, offset);
}

#ifdef __GLIBC__
MXT_EXPORT void* mmap64(void* hint, size_t size, int protection, int flags, int file, off64_t offset) {
    return map(hint, size, protection, flags, file, offset);
}
#endif

MXT_EXPORT int munmap(void* address, size_t size) {
    MXT_NEXT(next, "munmap", int(void*, size_t));
    uint64_t serial = mapping_serial();
    int result = pass_on(next, SYS_munmap, address, size);
    if (result == 0 && is_recording()) note_unmap({address, size}, serial);
    return result;
}

MXT_EXPORT int mprotect(void* address, size_t size, int protection) {
    MXT_NEXT(next, "mprotect", int(void*, size_t, int));
    int result = pass_on(next, SYS_mprotect, address, size, protection);
    if (result == 0 && size && is_recording()) note_protect({address, size}, protection, caller_registers());
    return result;
}

MXT_EXPORT void* mremap(void* old, size_t old_size, size_t size, int flags, ...) {
    MXT_NEXT(next, "mremap", void*(void*, size_t, size_t, int, ...));
    constexpr int keep_old = 4;  // MREMAP_DONTUNMAP, which older headers lack.
    va_list list;
    va_start(list, flags);
    void* wanted = flags & (MREMAP_FIXED | keep_old) ? va_arg(list, void*) : nullptr;
    va_end(list);
    Range before = is_recording() ? range_at(old) : Range{};
    uint64_t serial = mapping_serial();
    void* address = pass_on(next, SYS_mremap, old, old_size, size, flags, wanted);
    if (!is_recording()) return address;
    if (address == MAP_FAILED) {
        if (errno == ENOMEM && flags & MREMAP_MAYMOVE) count_failed_mapping(size, caller_registers());
        return address;
    }
    if (old_size && !(flags & keep_old)) note_unmap({old, old_size}, serial);
    note_remap({address, size}, before, caller_registers());
    return address;
}

// The loader takes the search path and the namespace from its caller, so this must end in a jump.
MXT_EXPORT ENDS_IN_JUMP void* dlopen(const char* path, int mode) {
    MXT_NEXT(next, "dlopen", void*(const char*, int));
    if (path && !(mode & RTLD_NOLOAD) && is_recording()) {
        Registers from = caller_registers();
        note_dlopen(path, from);
    }
    auto* open_library = next.get();
    JUMP_TO open_library(path, mode);
}

MXT_EXPORT void mixedtrace_pool_allocate(const void* block, size_t size) {
    if (!block || !is_recording()) return;
    // The first block of a chunk from malloc has that chunk's address, and takes its place.
    note_free(block);
    if (!is_due(size)) return;
    note_pool(block);
    Registers from = caller_registers();
    count_allocation(block, size, from.pc, from);
}

MXT_EXPORT void mixedtrace_pool_free(const void* block) {
    if (block) note_free(block);
}
