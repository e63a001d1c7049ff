#include "profiler_native/coreclr/heap_graph/recorded_graphs.h"

#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/model/cgroup.h"
#include "profiler_native/model/facts.h"
#include "profiler_native/model/losses.h"
#include "profiler_native/model/measures.h"

namespace mxt {
namespace {

void explain_loss(const char* problem) {
    add_notice("no-heap-graph",
               Text().add("No heap graph was taken, because ").add(problem).add(".").c_str());
}

// A graph reads every loaded class, which takes a tenth of a second in a program the size of MSBuild. In a
// short run, that is more than all the rest of sampling costs.
bool is_short_run_of_large_program() {
    constexpr int most_small_assemblies = 50;
    IdList* modules;
    if (elapsed() >= int64_t{10 * one_second} || runtime->list_modules(&modules) != ok) return false;
    int count = 0;
    for (RuntimeId module; modules->next(module);) count++;
    modules->release();
    return count > most_small_assemblies;
}

}  // namespace

ForcedGc::Outcome RecordedGraphs::collect(GcOccasion occasion, ForcedGc& gc, ObjectTracker& objects) {
    if (options_.no_gc) return ForcedGc::Outcome::unwanted;
    if (options_.no_heap_graph || occasion == GcOccasion::dump ||
        (occasion == GcOccasion::snapshot && !options_.heap_graph)) {
        return gc.run();
    }
    // An attached recording knows nothing else of what was there before it.
    bool is_expected = options_.heap_graph || occasion == GcOccasion::detach;
    if (!is_expected && options_.sample && is_short_run_of_large_program()) return gc.run();
    GraphOutcome outcome = take_heap_graph(*this, gc, {&objects, !is_expected});
    if (!outcome.has_asked_for_gc) outcome.gc = gc.run();
    // The caller explains a missing GC.
    if (is_expected && outcome.gc == ForcedGc::Outcome::done && !outcome.is_kept) {
        count_loss(Loss::heap_graphs);
        if (outcome.problem) explain_loss(outcome.problem);
    }
    return outcome.gc;
}

bool RecordedGraphs::write(GraphStep step, const Blocks& blocks) {
    if (is_writer_late_) return false;
    lent_.reset();
    blocks.for_each([&](uint16_t table, const uint8_t* payload, size_t length) {
        lent_.add(table, payload, length);
        unchecked_bytes_ += length;
    });
    int error = sink_.write_graph(step, &lent_);
    is_writer_late_ = error == ETIMEDOUT;
    return !error;
}

void RecordedGraphs::add_notice(const char* code, const char* text) { mxt::add_notice(code, text); }

bool RecordedGraphs::open(const Blocks& declarations) { return write(GraphStep::open, declarations); }

// A file on a tmpfs counts against the cgroup, and unlike page cache it cannot be given back.
bool RecordedGraphs::take(const Blocks& blocks) {
    constexpr uint64_t checked_bytes = 4 << 20;
    constexpr int64_t reserve = 16 << 20;
    if (unchecked_bytes_ > checked_bytes) {
        unchecked_bytes_ = 0;
        if (memory_room() < reserve) return explain_loss("the process was about to run out of memory"), false;
    }
    return write(GraphStep::add, blocks);
}

bool RecordedGraphs::close(bool is_whole) {
    int error = sink_.write_graph(is_whole ? GraphStep::keep : GraphStep::drop);
    is_writer_late_ = error == ETIMEDOUT;
    if (!is_writer_late_) lent_.reset();
    return is_whole && !error;
}

}  // namespace mxt
