// Preloaded, it leaves room for DISK_BYTES in each file that is written by offset.
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite64(int descriptor, const void* bytes, size_t length, off64_t offset) {
    off64_t room = atol(getenv("DISK_BYTES")) - offset;
    if (room <= 0) return errno = ENOSPC, -1;
    return syscall(SYS_pwrite64, descriptor, bytes, length < (size_t)room ? length : (size_t)room, offset);
}
