#include "profiler_native/resident/smaps.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "shadowstack/clr_internals/address_space.h"

namespace mxt {
namespace {

constexpr size_t buffer_bytes = 8 * path_capacity;

// Returns the path.
const char* parse_heading(char* line, KernelMapping& mapping) {
    mapping.start = static_cast<uintptr_t>(strtoull(line, &line, 16));
    mapping.end = static_cast<uintptr_t>(strtoull(line + 1, &line, 16));
    mapping.protection =
        (line[1] == 'r') * PROT_READ | (line[2] == 'w') * PROT_WRITE | (line[3] == 'x') * PROT_EXEC;
    // The permissions, the offset and the device come before the inode.
    for (int skipped = 0; skipped < 3 && *line; skipped++) line += 1 + strcspn(line + 1, " ");
    mapping.has_file = strtoull(line, &line, 10) != 0;
    mapping.usage = {};
    return line + strspn(line, " ");
}

void parse_figure(const char* line, Usage& usage) {
    static constexpr struct {
        char name[16];
        size_t length;
        Usage::Figure figure;
    } wanted[] = {{"Rss:", 4, Usage::rss},
                  {"Pss:", 4, Usage::pss},
                  {"Private_Dirty:", 14, Usage::private_dirty},
                  {"Private_Clean:", 14, Usage::private_clean},
                  {"Shared_Clean:", 13, Usage::shared},
                  {"Shared_Dirty:", 13, Usage::shared},
                  {"Swap:", 5, Usage::swap}};
    for (const auto& [name, length, figure] : wanted) {
        if (line[0] == name[0] && strncmp(line, name, length) == 0)
            usage.of[figure] += strtoull(line + length, nullptr, 10);
    }
}

}  // namespace

char* Smaps::next_line() {
    for (;;) {
        char* line = text_.begin() + position_;
        size_t rest = text_.size() - position_;
        if (auto* end = static_cast<char*>(memchr(line, '\n', rest))) {
            *end = 0;
            position_ += static_cast<size_t>(end + 1 - line);
            return line;
        }
        memmove(text_.begin(), line, rest);
        ssize_t length = ::read(file_, text_.begin() + rest, buffer_bytes - rest);
        if (length <= 0) return nullptr;
        text_.resize(rest + static_cast<size_t>(length));
        position_ = 0;
    }
}

bool Smaps::next(KernelMapping& mapping) {
    while (char* line = next_line()) {
        if (line[0] < 'A' || line[0] > 'Z') {
            const char* path = parse_heading(line, mapping);
            mapping.path_offset =
                paths_.append(path, strlen(path) + 1) ? paths_.size() - strlen(path) - 1 : 0;
        } else if (line[0] != 'V' || strncmp(line, "VmFlags:", 8) != 0) {
            parse_figure(line, mapping.usage);
        } else {
            mapping.reads_randomly = strstr(line, " rr");
            mapping.avoids_huge_pages = strstr(line, " nh");
            mapping.is_runtime_reservation = is_runtime_reservation(line);
            return true;
        }
    }
    return false;
}

bool Smaps::read_all(unsigned most_repeats) {
    unsigned repeats = 0;
    for (KernelMapping mapping; next(mapping);) {
        size_t before = mappings_.size();
        while (!mappings_.empty() && mapping.start < mappings_.back().end) mappings_.pop();
        repeats = mappings_.size() < before ? repeats + 1 : 0;
        if (repeats > most_repeats || !mappings_.push(mapping)) return false;
    }
    if (!mappings_.push({})) return false;
    // Only now have the paths stopped moving.
    for (KernelMapping& mapping : mappings_) mapping.path = paths_.begin() + mapping.path_offset;
    return true;
}

bool Smaps::read(unsigned most_repeats) {
    text_.clear();
    position_ = 0;
    mappings_.clear();
    paths_.clear();
    if (!paths_.push(0)) return false;  // Offset 0 stands for no path.
    // Unlike /proc/self, this works after the main thread has ended.
    if (!text_.reserve(buffer_bytes) || (file_ = open("/proc/thread-self/smaps", O_RDONLY | O_CLOEXEC)) < 0)
        return false;
    bool is_whole = read_all(most_repeats);
    close(file_);
    return is_whole;
}

}  // namespace mxt
