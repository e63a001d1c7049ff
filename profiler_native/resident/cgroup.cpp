#include "profiler_native/resident/cgroup.h"

#include "shadowstack/base/proc.h"
#include "shadowstack/base/strings.h"

namespace mxt {
namespace {

struct Hierarchy {
    const char* entry;  // What precedes the group's path in /proc/self/cgroup.
    const char* mount;
    const char* usage;
    const char* limit;
};

constexpr Hierarchy hierarchies[] = {
    {":memory:", "/sys/fs/cgroup/memory", "/memory.usage_in_bytes", "/memory.limit_in_bytes"},
    {"0::", "/sys/fs/cgroup", "/memory.current", "/memory.max"},
};

// For no limit, version 2 says "max" and version 1 a huge number.
int64_t read_number(const Hierarchy& hierarchy, const char* group, size_t length, const char* file) {
    char text[32];
    read_small_file(Text().add(hierarchy.mount).add(group, length).add(file).c_str(), text, sizeof text);
    int64_t number = strtoll(text, nullptr, 10);
    return number < INT64_MAX / 2 ? number : 0;
}

}  // namespace

CgroupFigures read_cgroup() {
    char groups[Text::capacity];
    read_small_file("/proc/thread-self/cgroup", groups, sizeof groups);
    CgroupFigures found{};
    for (const Hierarchy& hierarchy : hierarchies) {
        const char* group = strstr(groups, hierarchy.entry);
        if (!group) continue;
        group += strlen(hierarchy.entry);
        // A container may have only its own group mounted, as the root.
        for (size_t length = strcspn(group, "\n");;) {
            int64_t limit = read_number(hierarchy, group, length, hierarchy.limit);
            if (!found.usage || (limit && (!found.limit || limit < found.limit)))
                found = {read_number(hierarchy, group, length, hierarchy.usage), limit};
            if (!length) return found;
            while (--length && group[length] != '/') {
            }
        }
    }
    return found;
}

}  // namespace mxt
