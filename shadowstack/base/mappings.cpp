#include "shadowstack/base/mappings.h"

#include <fcntl.h>

#include "shadowstack/base/system.h"

namespace mxt {
namespace {

// The raw calls are no cancellation points.
class MapsFile {
public:
    explicit MapsFile(const char* path)
        : descriptor_(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC)) {}
    MapsFile(const MapsFile&) = delete;
    ~MapsFile() {
        if (descriptor_ >= 0) syscall(SYS_close, descriptor_);
    }

    // 0 at the end.
    char next() {
        if (position_ >= size_) {
            position_ = 0;
            size_ = syscall(SYS_read, descriptor_, buffer_, sizeof buffer_);
            if (size_ <= 0) return 0;
        }
        return buffer_[position_++];
    }

    // Also takes the character that ends it.
    uint64_t hex() {
        for (uint64_t value = 0;;) {
            char digit = next();
            bool is_letter = digit >= 'a' && digit <= 'f';
            if (!is_letter && (digit < '0' || digit > '9')) return value;
            value = value << 4 | static_cast<uint64_t>(is_letter ? digit - 'a' + 10 : digit - '0');
        }
    }

    void finish_line(char* path) {
        size_t length = 0;
        for (char letter; (letter = next()) && letter != '\n';) {
            if (path && (length || letter != ' ') && length + 1 < path_capacity) path[length++] = letter;
        }
        if (path) path[length] = 0;
    }

private:
    long descriptor_;
    long position_ = 0;
    long size_ = 0;
    char buffer_[1024];
};

}  // namespace

bool find_mapping(uintptr_t address, Mapping& found, char* path) {
    KeepErrno keep;
    // Once the main thread has ended, the process's own entries are empty.
    char ignored;
    bool has_main_thread = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", &ignored, 1L) > 0;
    MapsFile maps(has_main_thread ? "/proc/self/maps" : "/proc/thread-self/maps");
    uint64_t previous_inode = 0;
    uintptr_t file_start = 0;
    for (;;) {
        auto start = static_cast<uintptr_t>(maps.hex());
        auto end = static_cast<uintptr_t>(maps.hex());
        if (!end || start > address) return false;
        char permissions[5];
        for (char& letter : permissions) letter = maps.next();
        uint64_t offset = maps.hex();
        maps.hex();  // The device's two numbers.
        maps.hex();
        uint64_t inode = maps.hex();
        if (inode && inode != previous_inode) file_start = 0;
        // A small file can have several segments in its first page; only the first is the start.
        if (inode && offset == 0 && !(file_start && permissions[2] == 'x')) file_start = start;
        if (inode) previous_inode = inode;
        maps.finish_line(address < end ? path : nullptr);
        if (address < end) {
            found = {start, end, inode ? file_start : 0, permissions[2] == 'x'};
            return true;
        }
    }
}

}  // namespace mxt
