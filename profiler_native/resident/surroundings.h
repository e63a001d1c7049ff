// What the process's cgroup is charged for, and how much of its page cache the process can have caused.
#pragma once

#include "profiler_native/model/cgroup.h"
#include "profiler_native/model/measures.h"
#include "shadowstack/base/proc.h"

namespace mxt {

class Surroundings {
public:
    // Call from the thread that writes the trace, whose own use of the disk is left out.
    void read(const ProcessSize& size);
    void report(Changes& changes) const;

private:
    CgroupFigures cgroup_;
    int64_t anonymous_bytes_;
    int64_t bytes_read_;
    int64_t bytes_written_;
};

}  // namespace mxt
