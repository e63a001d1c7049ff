#include "profiler_native/model/cgroup.h"

#include <algorithm>

#include "shadowstack/base/proc.h"
#include "shadowstack/base/strings.h"

namespace mxt {
namespace {

struct Hierarchy {
    const char* entry;  // What precedes the group's path in /proc/self/cgroup.
    const char* mount;
    const char* usage;
    const char* limit;
    const char* page_cache[2];  // These are in memory.stat.
    const char* shared;
};

constexpr Hierarchy hierarchies[] = {
    {":memory:",
     "/sys/fs/cgroup/memory",
     "/memory.usage_in_bytes",
     "/memory.limit_in_bytes",
     {"total_active_file ", "total_inactive_file "},
     "total_shmem "},
    {"0::", "/sys/fs/cgroup", "/memory.current", "/memory.max", {"active_file ", "inactive_file "}, "shmem "},
};

// One control group, by the part of its path that follows the mount point.
struct Group {
    const Hierarchy& hierarchy;
    const char* path;
    size_t length;

    void read(const char* file, char* text, size_t capacity) const {
        read_small_file(Text().add(hierarchy.mount).add(path, length).add(file).c_str(), text, capacity);
    }

    // For no limit, version 2 says "max" and version 1 a huge number.
    int64_t number(const char* file) const {
        char text[32];
        read(file, text, sizeof text);
        int64_t found = strtoll(text, nullptr, 10);
        return found < INT64_MAX / 2 ? found : 0;
    }

    CgroupFigures figures(int64_t limit) const {
        char text[Text::capacity];
        read("/memory.stat", text, sizeof text);
        CgroupFigures found{number(hierarchy.usage), limit, 0, figure_in(text, hierarchy.shared)};
        for (const char* name : hierarchy.page_cache) found.page_cache += figure_in(text, name);
        return found;
    }
};

// Calls `visit` for the process's group and each one above it.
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
            visit(Group{hierarchy, group, length});
            if (!length) break;
            while (--length && group[length] != '/') {
            }
        }
    }
}

}  // namespace

CgroupFigures read_cgroup() {
    CgroupFigures found{};
    for_each_level([&](const Group& group) {
        int64_t limit = group.number(group.hierarchy.limit);
        if (!found.usage || (limit && (!found.limit || limit < found.limit))) found = group.figures(limit);
    });
    return found;
}

int64_t memory_room() {
    char text[Text::capacity];
    read_small_file("/proc/meminfo", text, sizeof text);
    int64_t room = figure_in(text, "MemAvailable:") * 1024;
    for_each_level([&](const Group& group) {
        if (int64_t limit = group.number(group.hierarchy.limit)) {
            CgroupFigures figures = group.figures(limit);
            room = std::min(room, limit - figures.usage + figures.page_cache);
        }
    });
    return room;
}

}  // namespace mxt
