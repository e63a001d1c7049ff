// The process's threads, while a graph is being taken.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "profiler_native/format/table.h"

namespace mxt {

struct ManagedThread {
    RuntimeId thread;
    pid_t system_id;  // 0 if it has ended.
};

class ManagedThreads {
public:
    // The runtime's list cannot be read during a GC, so it is read before, and `note` follows the changes.
    void list();
    void note(ManagedThread change) { changes_.push(change); }

    // The threads that are alive now. The caller must keep `note` from being called while it uses them.
    const Vector<ManagedThread>& settle();

    // After `settle`: a row for each thread that the kernel lists, apart from the recorder's own.
    void add_rows(Table& rows) const;

private:
    OwnedVector<ManagedThread> threads_;
    OwnedVector<ManagedThread> changes_;
};

}  // namespace mxt
