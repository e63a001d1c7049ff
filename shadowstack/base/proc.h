// Reading what the kernel says of this process.
#pragma once

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

// The number after `name`, which starts a line of the text other than the first. 0 if none does.
inline int64_t figure_in(const char* text, const char* name) {
    for (const char* line = text; (line = strchr(line, '\n'));) {
        if (strncmp(++line, name, strlen(name)) == 0) return strtoll(line + strlen(name), nullptr, 10);
    }
    return 0;
}

// With the main thread, even after its end. Negative without /proc.
inline int thread_count() {
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 ? static_cast<int>(tasks.st_nlink) - 2 : -1;
}

struct ProcessSize {
    int64_t virtual_bytes;
    int64_t resident_bytes;
    int64_t anonymous_bytes;  // What is resident, less files and shared memory.
};

inline ProcessSize process_size() {
    char text[128];
    // Unlike /proc/self, this works after the main thread has ended.
    read_small_file("/proc/thread-self/statm", text, sizeof text);
    char* rest;
    int64_t virtual_pages = strtoll(text, &rest, 10);
    int64_t resident_pages = strtoll(rest, &rest, 10);
    int64_t shared_pages = strtoll(rest, nullptr, 10), page = getpagesize();
    return {virtual_pages * page, resident_pages * page, (resident_pages - shared_pages) * page};
}

}  // namespace mxt
