#include "shadowstack/peek.h"

#include <sys/uio.h>

#include "shadowstack/system.h"

namespace mxt {
namespace {

// Sandboxes and emulators can refuse process_vm_readv.
std::atomic<bool> kernel_copies{true};

MXT_UNCHECKED bool probe_and_copy(uintptr_t address, void* into, size_t size) {
    if (address + size < address) return false;
    for (uintptr_t at = address; at < address + size; at = (at | (smallest_page - 1)) + 1) {
        if (!is_readable(at)) return false;
    }
    auto* from = reinterpret_cast<const volatile char*>(address);
    for (size_t index = 0; index < size; index++) static_cast<char*>(into)[index] = from[index];
    return true;
}

}  // namespace

// The kernel reads the signal set before it rejects the operation.
bool is_readable(uintptr_t address) {
    KeepErrno keep;
    return address >= smallest_page &&
           syscall(SYS_rt_sigprocmask, -1, address & ~uintptr_t{7}, nullptr, 8) != 0 && errno == EINVAL;
}

bool peek_bytes(uintptr_t address, void* into, size_t size) {
    if (kernel_copies.load(relaxed)) {
        KeepErrno keep;
        iovec local{into, size};
        iovec remote{reinterpret_cast<void*>(address), size};
        long copied = syscall(SYS_process_vm_readv, current_thread_id(), &local, 1L, &remote, 1L, 0L);
        if (copied >= 0 || errno == EFAULT) return copied == static_cast<long>(size);
        kernel_copies.store(false, relaxed);
    }
    return probe_and_copy(address, into, size);
}

}  // namespace mxt
