// Preloaded, it stands in for a runtime that does not keep its reservations out of core dumps.
#define _GNU_SOURCE
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int madvise(void* address, size_t size, int advice) {
    return advice == MADV_DONTDUMP ? 0 : (int)syscall(SYS_madvise, address, size, advice);
}
