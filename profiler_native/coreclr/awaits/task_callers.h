// Where every object is reported, each task is given the node of its callers when it is made.
#pragma once

#include "profiler_native/coreclr/awaits/heap_reader.h"
#include "profiler_native/heaps/managed/collection.h"
#include "shadowstack/clr_internals/header_padding.h"
#include "shadowstack/tree/call_tree.h"

namespace mxt {

// With 64 bits the node is in the task's header. A 32-bit header has no room, so there it is in a table.
class TaskCallers {
public:
    void start(unsigned runtime_version);
    bool are_kept() const { return has_table_.load(relaxed) || padding_.is_ours(); }

    // The task must be new, so that no other thread can see it.
    void write(uintptr_t task, const Shape& shape, NodeId callers);

    // 0 if none are known.
    NodeId read(uintptr_t task, const Shape& shape, HeapReader& heap);

    // Call it at the end of each GC.
    void follow(Collection& collection);

private:
    // Open addressing with linear probing; address 0 marks a free slot.
    struct Entry {
        uintptr_t task;
        RuntimeId type;  // During a GC, another task can have come to this address.
        NodeId callers;
    };

    Entry& slot_of(uintptr_t task);
    template <class NewAddress>
    bool rebuild(NewAddress new_address);

    HeaderPadding padding_;
    std::atomic<bool> has_table_{false};
    SpinLock lock_;
    Vector<Entry, Use::blocks> table_;
    size_t count_ = 0;
};

inline TaskCallers task_callers;

}  // namespace mxt
