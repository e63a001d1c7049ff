// Follows every logged object through collections. It knows addresses, but nothing of the runtime.
#pragma once

#include "profiler_native/heaps/managed/census.h"
#include "profiler_native/heaps/managed/object_log.h"
#include "profiler_native/heaps/managed/object_table.h"

namespace mxt {

// Logged in place of the address of an object outside the collected heap, which never dies.
inline constexpr uint64_t frozen_address = 0;

// The lock is shared by the collector and the writer, and neither calls the runtime while holding it.
class ManagedHeap {
public:
    // A thread's log, which stays with the heap for good. Null when memory is refused.
    ObjectLog* add_log();

    // For these two the program's threads must be suspended. `after` is the heap as the collection left it.
    // `accept` only takes both over, so that the pause can end: whoever comes here next applies them first.
    void accept(Collection& collection, GenerationMap& after);
    void settle_logs();

    void catch_up();

    // Only a collection changes the table, so the collector needs no lock to read it.
    template <class Visit>
    void for_each(Visit visit) {
        catch_up();
        table_.for_each(visit);
    }

    void restart_peaks();
    void report(Changes& changes);

private:
    void prepare_counts(Block* begin, Block* end);
    void count_logs();
    template <bool are_counted>
    void judge(const Block* begin, const Block* end, Collection* collection);
    void cut_logs();
    void drain_logs(Collection* collection);
    void take_due_census();
    void apply_accepted();

    SpinLock lock_;
    Slab<ObjectLog, Use::essential, 8, 18> logs_;
    bool has_accepted_ = false;
    bool is_census_due_ = false;  // The table still holds just the survivors of a full GC.
    uint32_t logs_cut_ = 0;       // Later logs hold nothing that the accepted collection has seen.
    Collection accepted_;
    GenerationMap generations_after_;
    ObjectCounts counts_;
    ObjectTable table_{counts_};
    Vector<Block> frozen_;
    Census census_;
};

}  // namespace mxt
