// Reports where the resident memory is, as often as that is cheap.
#pragma once

#include "profiler_native/format/table.h"
#include "profiler_native/model/moments.h"
#include "profiler_native/resident/allocator.h"
#include "profiler_native/resident/owners.h"
#include "profiler_native/resident/surroundings.h"
#include "shadowstack/base/proc.h"

namespace mxt {

class ResidentMemory {
public:
    ResidentMemory(Output& output, bool is_sampling) : output_(output), is_sampling_(is_sampling) {}

    void report(Changes& changes, MomentKind kind);

private:
    struct Row {
        uintptr_t start;
        uintptr_t end;
        Part part;
        int protection;
        StringId name;
        Usage usage;

        bool same_as(const Row& other) const;
    };

    bool is_stale() const;
    void measure(MomentKind kind);
    void measure_snapshot(Changes& changes, MomentKind kind);
    void read_mappings(unsigned most_repeats);  // Also brings `size_` up to date.
    void check_gc_part() const;
    void add_rows(const KernelMapping& mapping, const Vector<Piece>& pieces);
    void report_rows(bool commits);

    Output& output_;
    const bool is_sampling_;
    Table table_{output_, Table::Holds::changes,
                 "mappings start~ size part name protection rss pss private_dirty private_clean shared swap"};
    Smaps smaps_;
    Owners owners_;
    OwnedVector<Row> rows_;
    OwnedVector<Row> committed_rows_;
    bool has_new_rows_ = false;

    bool has_closed_ = false;
    ProcessSize size_{};
    int64_t of_part_[static_cast<int>(Part::kinds)] = {};
    int64_t direct_block_bytes_ = 0;
    // They differ if the process changed during the reading.
    ProcessSize size_before_reading_{};
    int64_t resident_after_reading_ = 0;
    int64_t time_read_ = 0;
    int64_t next_reading_ = 0;
    int64_t next_allocator_reading_ = 0;
    AllocatorFigures allocator_{};
    int64_t next_surroundings_reading_ = 0;
    Surroundings surroundings_{};
    int threads_ = 0;
};

}  // namespace mxt
