#include "profiler_native/model/cgroup.h"

#include "shadowstack/base/proc.h"
#include "shadowstack/base/strings.h"

namespace mxt {
namespace {

struct Hierarchy {
    const char* entry;  // What precedes the group's path in /proc/self/cgroup.
    const char* mount;
    const char* usage;
    const char* limit;
    const char* page_cache[2];  // In memory.stat.
};

constexpr Hierarchy hierarchies[] = {
    {":memory:",
     "/sys/fs/cgroup/memory",
     "/memory.usage_in_bytes",
     "/memory.limit_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
    {"0::", "/sys/fs/cgroup", "/memory.current", "/memory.max", {"active_file ", "inactive_file "}},
};

// For no limit, version 2 says "max" and version 1 a huge number.
int64_t read_number(const Hierarchy& hierarchy, const char* group, size_t length, const char* file) {
    char text[32];
    read_small_file(Text().add(hierarchy.mount).add(group, length).add(file).c_str(), text, sizeof text);
    int64_t number = strtoll(text, nullptr, 10);
    return number < INT64_MAX / 2 ? number : 0;
}

// `name` starts a line of the text. 0 if none does.
int64_t figure_in(const char* text, const char* name) {
    const char* found = strstr(text, Text().add("\n").add(name).c_str());
    return found ? strtoll(found + 1 + strlen(name), nullptr, 10) : 0;
}

// Calls `visit(hierarchy, group, length)` for the process's group and each one above it.
template <class Visit>
void for_each_level(Visit visit) {
    char groups[Text::capacity];
    read_small_file("/proc/thread-self/cgroup", groups, sizeof groups);
    for (const Hierarchy& hierarchy : hierarchies) {
        const char* group = strstr(groups, hierarchy.entry);
        if (!group) continue;
        group += strlen(hierarchy.entry);
        // A container may have only its own group mounted, as the root.
        for (size_t length = strcspn(group, "\n");;) {
            visit(hierarchy, group, length);
            if (!length) return;
            while (--length && group[length] != '/') {
            }
        }
    }
}

}  // namespace

CgroupFigures read_cgroup() {
    CgroupFigures found{};
    for_each_level([&](const Hierarchy& hierarchy, const char* group, size_t length) {
        int64_t limit = read_number(hierarchy, group, length, hierarchy.limit);
        if (!found.usage || (limit && (!found.limit || limit < found.limit)))
            found = {read_number(hierarchy, group, length, hierarchy.usage), limit};
    });
    return found;
}

int64_t memory_room() {
    char text[Text::capacity];
    read_small_file("/proc/meminfo", text, sizeof text);
    int64_t room = figure_in(text, "MemAvailable:") * 1024;
    for_each_level([&](const Hierarchy& hierarchy, const char* group, size_t length) {
        int64_t limit = read_number(hierarchy, group, length, hierarchy.limit);
        if (!limit) return;
        read_small_file(Text().add(hierarchy.mount).add(group, length).add("/memory.stat").c_str(), text,
                        sizeof text);
        int64_t used = read_number(hierarchy, group, length, hierarchy.usage);
        for (const char* cache : hierarchy.page_cache) used -= figure_in(text, cache);
        if (limit - used < room) room = limit - used;
    });
    return room;
}

}  // namespace mxt
