#include "shadowstack/base/peek.h"

#include <fcntl.h>
#include <sys/uio.h>

#include "shadowstack/base/memory.h"
#include "shadowstack/base/system.h"

namespace mxt {
namespace {

// Sandboxes, emulators and small kernels can refuse process_vm_readv.
std::atomic<bool> kernel_copies{true};

// Testing a page and then reading it would crash if another thread unmapped it in between.
bool copy_through_pipe(uintptr_t address, char* into, size_t size) {
    int ends[2];
    if (syscall(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK) != 0) return false;
    for (long copied; size; address += copied, into += copied, size -= copied) {
        copied = syscall(SYS_write, ends[1], address, size);
        if (copied <= 0 || syscall(SYS_read, ends[0], into, copied) != copied) break;
    }
    for (int end : ends) syscall(SYS_close, end);
    return size == 0;
}

// The kernel reads the signal set before it rejects the operation.
bool kernel_can_read(uintptr_t address) {
    KeepErrno keep;
    return address >= smallest_page &&
           syscall(SYS_rt_sigprocmask, -1, address & ~uintptr_t{7}, nullptr, 8) != 0 && errno == EINVAL;
}

MXT_THREAD_LOCAL LastingPages* lasting_pages;

MXT_UNCHECKED bool copy_from_lasting_pages(uintptr_t address, char* into, size_t size) {
    for (size_t done = 0; done < size; done++, address++) {
        if ((!done || address % smallest_page == 0) && !lasting_pages->is_readable(address)) return false;
        into[done] = *reinterpret_cast<const volatile char*>(address);
    }
    return true;
}

}  // namespace

LastingPages::LastingPages()
    : outer_(lasting_pages),
      pages_(static_cast<uintptr_t*>(map_pages(capacity * sizeof *pages_, Use::tables))) {
    if (pages_) lasting_pages = this;
}

LastingPages::~LastingPages() {
    lasting_pages = outer_;
    unmap_pages(pages_, capacity * sizeof *pages_, Use::tables);
}

bool LastingPages::is_readable(uintptr_t address) {
    uintptr_t page = address / smallest_page;
    uintptr_t& known = pages_[page % capacity];
    if (known != page && kernel_can_read(address)) known = page;
    return page && known == page;
}

bool is_readable(uintptr_t address) {
    return lasting_pages ? lasting_pages->is_readable(address) : kernel_can_read(address);
}

bool peek_bytes(uintptr_t address, void* into, size_t size) {
    if (lasting_pages) return copy_from_lasting_pages(address, static_cast<char*>(into), size);
    KeepErrno keep;
    if (kernel_copies.load(relaxed)) {
        iovec local{into, size};
        iovec remote{reinterpret_cast<void*>(address), size};
        long copied = syscall(SYS_process_vm_readv, current_thread_id(), &local, 1L, &remote, 1L, 0L);
        if (copied >= 0 || errno == EFAULT) return copied == static_cast<long>(size);
        kernel_copies.store(false, relaxed);
    }
    return copy_through_pipe(address, static_cast<char*>(into), size);
}

}  // namespace mxt
