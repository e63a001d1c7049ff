#include "profiler_native/coreclr/heap_graph/graph_pause.h"

#include <iterator>
#include <utility>

#include "profiler_native/coreclr/runtime.h"

namespace mxt {
namespace {

// `read(capacity, &count, items)` is a call of the runtime's that gives the whole count, whatever the
// capacity.
template <class T, class Read>
bool read_all(Vector<T>& items, Read read) {
    for (uint32_t count = 0; read(static_cast<uint32_t>(items.size()), &count, items.begin()) >= 0;) {
        bool is_all = count <= items.size();
        if (!items.resize(count)) return false;
        if (is_all) return true;
    }
    return false;
}

void add_frozen_ranges(Vector<GenerationBounds>& ranges) {
    FrozenHeap* heap = runtime->as<FrozenHeap>();
    OwnedVector<FrozenBounds> frozen;
    if (!heap || !read_all(frozen, [&](auto... arguments) { return heap->bounds(arguments...); })) return;
    for (const FrozenBounds& range : frozen) ranges.push({Census::frozen, range.start, range.length, 0});
}

bool add_generation_ranges(Vector<GenerationBounds>& ranges) {
    OwnedVector<GenerationBounds> found;
    return read_all(found, [](auto... arguments) { return runtime->generation_bounds(arguments...); }) &&
           ranges.append(found.begin(), found.size());
}

bool is_gen0_large() {
    constexpr uint64_t large = 16 << 20;
    OwnedVector<GenerationBounds> ranges;
    add_generation_ranges(ranges);
    uint64_t bytes = 0;
    for (const GenerationBounds& range : ranges) bytes += range.generation == 0 ? range.length : 0;
    return bytes >= large;
}

}  // namespace

const char* GraphPause::prepare() {
    constexpr uint64_t probe = uint64_t{EventMasks::probe} << 32;
    if (!masks_.find(runtime, [](bool is_on) { is_on ? change_events(probe) : change_events(0, probe); }))
        return "this version of .NET does not let the recorder see its roots";
    if (masks_.is_gc_monitored()) return "another profiler is following every GC, and the two would clash";
    // The runtime takes a lock for this, so it cannot wait for the GC.
    add_frozen_ranges(ranges_);
    may_copy_ = ProcessCopy::is_harmless();
    return nullptr;
}

void GraphPause::stop_listening() {
    if (is_in_gc()) monitor_gc(false);
}

void GraphPause::monitor_gc(bool is_on) {
    Locked locked(event_mask_lock);
    is_on ? masks_.start_monitoring_gc() : masks_.stop_monitoring_gc();
}

void GraphPause::start() {
    if (stage_ != Stage::waiting || masks_.is_gc_monitored()) return;
    started_at = elapsed();
    stage_ = std::exchange(may_ask_late_, false) && is_gen0_large() ? Stage::unasked : Stage::asked;
    if (has_asked()) monitor_gc(true);
}

void GraphPause::ask_late() {
    if (!is_unasked() || masks_.is_gc_monitored()) return;
    stage_ = Stage::asked_late;
    monitor_gc(true);
}

void GraphPause::pass_over_gc() {
    if (has_asked()) monitor_gc(false);
    if (has_asked() || is_unasked()) stage_ = Stage::waiting;
}

// Objects have their new addresses by the time of the first root.
bool GraphPause::is_reporting() {
    if (has_asked()) {
        stage_ = Stage::reporting;
        statics.locate(threads.settle());
    }
    return stage_ == Stage::reporting && tables_.is_open();
}

void GraphPause::add_roots(uint32_t count, const RuntimeId* objects, const uint32_t* kinds,
                           const uint32_t* flags, const RuntimeId* functions) {
    enum Flags : uint32_t { pinning = 1, weak = 2 };
    constexpr Root of_kind[] = {Root::other, Root::stack, Root::finalizer_queue, Root::handle};
    for (uint32_t index = 0; index < count && is_reporting(); index++) {
        if (!objects[index] || flags[index] & weak) continue;
        Root root = of_kind[kinds[index] < std::size(of_kind) ? kinds[index] : 0];
        pid_t thread = statics.thread_of_outer_array(objects[index]);
        if (thread) root = Root::thread_static;
        if (root == Root::handle && flags[index] & pinning) root = Root::pinned_handle;
        waiting_for_finalizer += root == Root::finalizer_queue;
        FrameId frame = root == Root::stack && functions[index] ? method_frame(functions[index]) : FrameId{};
        tables_.roots.add(objects[index], root, frame, 0, 0, thread);
        tables_.send_full_blocks();
    }
}

void GraphPause::add_dependents(uint32_t count, const RuntimeId* keys, const RuntimeId* values) {
    for (uint32_t index = 0; index < count && is_reporting(); index++) {
        if (keys[index] && values[index]) tables_.dependents.add(keys[index], values[index]);
        tables_.send_full_blocks();
    }
}

void GraphPause::walk_heap() {
    constexpr uint64_t most_cheap_objects = 1'000'000;
    HeapWalk walk(ranges_, statics);
    if (request_.only_if_cheap && !walk.count(most_cheap_objects)) return;
    ProcessCopy::Side side = may_copy_ ? copy.make() : ProcessCopy::Side::failed;
    has_walked = true;
    is_in_place = side == ProcessCopy::Side::failed;
    if (side == ProcessCopy::Side::original) return;
    if ((request_.only_if_cheap || walk.count()) && (is_in_place || mailbox_.wait_to_be_let_in()))
        walk.send(mailbox_, tables_, !is_in_place && !request_.only_if_cheap);
    if (!is_in_place) ProcessCopy::leave();
}

void GraphPause::finish() {
    monitor_gc(false);
    bool has_roots = stage_ == Stage::reporting;
    stage_ = Stage::finished;
    if (!has_roots || !add_generation_ranges(ranges_)) return;
    std::sort(ranges_.begin(), ranges_.end(),
              [](const GenerationBounds& first, const GenerationBounds& second) {
                  return first.start < second.start;
              });
    for (const GenerationBounds& range : ranges_) {
        if (range.length && range.generation != Census::frozen)
            tables_.generations.add(range.start, range.length, range.generation);
    }
    // Rows that were still waiting would be sent by a copy as well.
    if (tables_.send_all()) walk_heap();
    finished_at = elapsed();
}

void GraphPause::add_origins() {
    if (stage_ != Stage::finished || !has_walked || !request_.origins) return;
    stage_ = Stage::has_origins;
    request_.origins->for_each_origin(
        [](uint64_t address, CounterId counter, int64_t estimate, void* data) {
            auto& tables = *static_cast<GraphTables*>(data);
            if (tables.is_open()) tables.origins.add(address, counter, estimate);
            tables.send_full_blocks();
        },
        &tables_);
    tables_.send_all();
    finished_at = elapsed();
}

}  // namespace mxt
