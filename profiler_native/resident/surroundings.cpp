#include "profiler_native/resident/surroundings.h"

namespace mxt {

void Surroundings::read(const ProcessSize& size) {
    cgroup_ = read_cgroup();
    if (!cgroup_.usage) return;
    anonymous_bytes_ = size.anonymous_bytes;
    char own[512], all[512];
    read_small_file("/proc/thread-self/io", own, sizeof own);
    read_small_file("/proc/self/io", all, sizeof all);
    auto programs = [&](const char* name) { return figure_in(all, name) - figure_in(own, name); };
    bytes_read_ = programs("read_bytes:");
    bytes_written_ = programs("write_bytes:") - programs("cancelled_write_bytes:");
}

void Surroundings::report(Changes& changes) const {
    changes.gauge("cgroup.usage", cgroup_.usage);
    changes.gauge("cgroup.limit", cgroup_.limit);
    changes.gauge("cgroup.page_cache", cgroup_.page_cache);
    changes.gauge("cgroup.shared", cgroup_.shared);
    changes.gauge("cgroup.process", anonymous_bytes_);
    changes.gauge("disk.read", bytes_read_);
    changes.gauge("disk.written", bytes_written_);
}

}  // namespace mxt
