#include "profiler_native/resident/resident.h"

#include <algorithm>
#include <cstdlib>

#include "profiler_native/capture/mappings/mapped_heap.h"
#include "profiler_native/coreclr/gc_tracker.h"
#include "profiler_native/heaps/native/tallies.h"
#include "profiler_native/model/facts.h"
#include "profiler_native/model/own_thread.h"
#include "profiler_native/model/switches.h"
#include "shadowstack/clr_internals/address_space.h"

namespace mxt {
namespace {

constexpr const char* part_gauges[] = {"rss.unexplained", "rss.gc",     "rss.malloc", "rss.malloc_direct",
                                       "rss.runtime",     "rss.stacks", "rss.files",  "rss.other_mapped",
                                       "rss.tracer",      "rss.handles"};
static_assert(sizeof part_gauges / sizeof *part_gauges == static_cast<int>(Part::kinds));

// Reading smaps runs beside the program, but the allocator's figures can hold up its threads.
constexpr int64_t rest_after_mappings = 100;
constexpr int64_t rest_after_mappings_in_production = 400;
constexpr int64_t rest_after_allocator = 500;
constexpr int64_t rest_after_surroundings = 1000;
constexpr int64_t longest_rest = 60 * one_second;

constexpr unsigned repeats_at_tick = 3;
constexpr unsigned repeats_when_asked = 16;
constexpr unsigned most_tries_at_snapshot = 8;

// Does the work, and returns when it may be done again: after `rest` times the processor time that it took.
template <class Work>
int64_t paced(int64_t rest, Work work) {
    uint64_t before = clock_microseconds(CLOCK_THREAD_CPUTIME_ID);
    work();
    return elapsed() + rest * static_cast<int64_t>(clock_microseconds(CLOCK_THREAD_CPUTIME_ID) - before);
}

}  // namespace

bool ResidentMemory::Row::same_as(const Row& other) const {
    return end == other.end && part == other.part && protection == other.protection && name == other.name &&
           memcmp(&usage, &other.usage, sizeof usage) == 0;
}

bool ResidentMemory::is_stale() const {
    int64_t change = std::abs(size_.resident_bytes - size_before_reading_.resident_bytes);
    return change > size_.resident_bytes / 200 || size_.virtual_bytes != size_before_reading_.virtual_bytes ||
           elapsed() - time_read_ > longest_rest;
}

void ResidentMemory::add_rows(const KernelMapping& mapping, const Vector<Piece>& pieces) {
    uint64_t total = 0, before = 0;
    for (const Piece& piece : pieces) total += piece.weight;
    for (const Piece& piece : pieces) {
        Row row{piece.start, piece.end, piece.part, mapping.protection, piece.name, {}};
        // Rounding the running sum makes the pieces add up to the mapping.
        for (int figure = 0; figure < Usage::figures; figure++) {
            uint64_t whole = mapping.usage.of[figure];
            row.usage.of[figure] = whole * (before + piece.weight) / total - whole * before / total;
        }
        before += piece.weight;

        // RSS counts a page once for each mapping of it, and PSS shares it out among them.
        auto resident = static_cast<int64_t>(row.usage.of[Usage::rss] << 10);
        auto own = is_runtime_code_file(mapping.path) ? static_cast<int64_t>(row.usage.of[Usage::pss] << 10)
                                                      : resident;
        of_part_[static_cast<int>(piece.part)] += own;
        of_part_[static_cast<int>(Part::unexplained)] += resident - own;
        if (piece.part == Part::malloc_direct)
            direct_block_bytes_ += static_cast<int64_t>(piece.end - piece.start);
        if (own) add_resident_share(piece.account, own);

        Row* last = rows_.empty() ? nullptr : &rows_.back();
        if (&piece != pieces.begin() && last && last->part == row.part && last->name == row.name) {
            last->end = row.end;
            for (int figure = 0; figure < Usage::figures; figure++)
                last->usage.of[figure] += row.usage.of[figure];
        } else {
            rows_.push(row);
        }
    }
}

void ResidentMemory::read_mappings(unsigned most_repeats) {
    // A snapshot can read beside a recording, and both update the libraries and their resident shares.
    static SpinLock reading_lock;
    Locked locked(reading_lock);
    if (!owners_.begin() || !smaps_.read(most_repeats)) return;
    rows_.clear();
    has_new_rows_ = true;
    memset(of_part_, 0, sizeof of_part_);
    direct_block_bytes_ = 0;
    clear_resident_shares();
    for (const KernelMapping& mapping : smaps_) add_rows(mapping, owners_.divide(mapping, (&mapping)[1]));
    size_before_reading_ = size_;
    size_ = process_size();
    resident_after_reading_ = size_.resident_bytes;
    time_read_ = elapsed();
    check_gc_part();
}

void ResidentMemory::check_gc_part() const {
    for (const auto& landmark : gc_landmarks) {
        uintptr_t address = landmark.load(relaxed);
        const Row* row = std::partition_point(rows_.begin(), rows_.end(),
                                              [=](const Row& known) { return known.end <= address; });
        if (row == rows_.end() || row->start > address || row->part == Part::gc) continue;
        return add_notice(
            "gc-memory-not-found",
            "The GC's heap is not where this runtime was expected to keep it, so the parts of RSS "
            "count some of it as other memory. The figures for objects are not affected.");
    }
}

void ResidentMemory::report_rows(bool commits) {
    if (!has_new_rows_) return;
    auto add = [&](const Row& row) {
        const uint64_t* of = row.usage.of;
        const char* part = part_gauges[static_cast<int>(row.part)] + strlen("rss.");
        table_.add(row.start >> 10, (row.end - row.start) >> 10, intern_string(part), row.name,
                   row.protection, of[Usage::rss], of[Usage::pss], of[Usage::private_dirty],
                   of[Usage::private_clean], of[Usage::shared], of[Usage::swap]);
    };
    const Row* old = committed_rows_.begin();
    auto remove_up_to = [&](uintptr_t start) {
        for (; old != committed_rows_.end() && old->start < start; old++)
            add({old->start, old->start, {}, 0, {}, {}});
    };
    for (const Row& row : rows_) {
        remove_up_to(row.start);
        bool is_known = old != committed_rows_.end() && old->start == row.start;
        if (!is_known || !old->same_as(row)) add(row);
        old += is_known;
    }
    remove_up_to(UINTPTR_MAX);
    if (!commits) return;
    committed_rows_.clear();
    committed_rows_.append(rows_.begin(), rows_.size());
    has_new_rows_ = false;
}

void ResidentMemory::measure(MomentKind kind) {
    bool is_tick = kind == MomentKind::tick;
    // The exit can come from a signal handler that has interrupted malloc.
    if (is_snapshot(kind) || kind == MomentKind::closing ||
        (switches.active.load(relaxed) && elapsed() >= next_allocator_reading_)) {
        next_allocator_reading_ = paced(rest_after_allocator, [&] { read_allocator(allocator_); });
    }
    if (is_snapshot(kind) || kind == MomentKind::closing || kind == MomentKind::exit ||
        (is_tick && elapsed() >= next_reading_ && is_stale())) {
        int64_t rest = is_sampling_ ? rest_after_mappings_in_production : rest_after_mappings;
        next_reading_ = paced(rest, [&] { read_mappings(is_tick ? repeats_at_tick : repeats_when_asked); });
    }
    // The page cache grows while the process does not, so this cannot wait for the mappings to be stale.
    if (!is_tick || elapsed() >= next_surroundings_reading_)
        next_surroundings_reading_ = paced(rest_after_surroundings, [&] { surroundings_.read(size_); });
    threads_ = std::max(thread_count() - own_thread_count(), 0);
}

// A snapshot's GC starts finalizers, which can free much memory while it is being measured. So the native
// blocks are reported anew with each try, until their figures and the kernel's are of one instant.
void ResidentMemory::measure_snapshot(Changes& changes, MomentKind kind) {
    for (unsigned tries = 0; tries < most_tries_at_snapshot; tries++) {
        size_ = process_size();
        int64_t resident_at_first = size_.resident_bytes;
        report_native_changes(changes);
        measure(kind);
        if (resident_at_first - size_.resident_bytes <= resident_at_first / 200) return;
    }
}

void ResidentMemory::report(Changes& changes, MomentKind kind) {
    // Native blocks are not followed after the closing, so later moments keep its figures too. They show the
    // process as the program left it, and not as the recorder's last GC and its finalizers did.
    if (has_closed_) {
        check_gc_part();  // That GC may have been the first.
    } else if (is_snapshot(kind)) {
        measure_snapshot(changes, kind);
    } else {
        size_ = process_size();
        measure(kind);
    }
    has_closed_ |= kind == MomentKind::closing;

    report_rows(changes.commits);
    for (int part = 0; part < static_cast<int>(Part::kinds); part++)
        changes.gauge(part_gauges[part], of_part_[part]);
    changes.gauge("rss", size_.resident_bytes);
    changes.gauge("vss", size_.virtual_bytes);
    changes.gauge("rss.when_read", resident_after_reading_);
    changes.gauge("malloc.direct", direct_block_bytes_);
    changes.gauge("malloc.in_use", allocator_.in_use);
    changes.gauge("malloc.free", allocator_.free);
    changes.gauge("threads", threads_);
    surroundings_.report(changes);
}

}  // namespace mxt
