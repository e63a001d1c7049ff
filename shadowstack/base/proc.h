// Reading what the kernel says of this process.
#pragma once

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include <cstdint>

namespace mxt {

// Returns the length read, 0 on failure. The text always ends with a zero.
inline size_t read_small_file(const char* path, char* buffer, size_t capacity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, buffer, capacity - 1);
    if (file >= 0) close(file);
    if (length < 0) length = 0;
    buffer[length] = 0;
    return static_cast<size_t>(length);
}

// The same for a symbolic link's target.
inline size_t read_link(const char* path, char* buffer, size_t capacity) {
    ssize_t length = readlink(path, buffer, capacity - 1);
    if (length < 0) length = 0;
    buffer[length] = 0;
    return static_cast<size_t>(length);
}

struct ProcessSize {
    int64_t virtual_bytes;
    int64_t resident_bytes;
};

inline ProcessSize process_size() {
    char text[128];
    // Unlike /proc/self, this works after the main thread has ended.
    read_small_file("/proc/thread-self/statm", text, sizeof text);
    char* rest;
    int64_t virtual_pages = strtoll(text, &rest, 10);
    return {virtual_pages * getpagesize(), strtoll(rest, nullptr, 10) * getpagesize()};
}

}  // namespace mxt
