#include "profiler_native/coreclr/heap_graph/heap_graph.h"

#include <iterator>
#include <new>

#include "profiler_native/coreclr/heap_graph/fields.h"
#include "profiler_native/coreclr/heap_graph/statics.h"
#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/format/graph_tables.h"
#include "profiler_native/model/facts.h"
#include "profiler_native/model/losses.h"
#include "profiler_native/model/thread_flags.h"

namespace mxt {
namespace {

constexpr auto stop_walking = static_cast<Result>(0x80004005);

// The `kind` column of `graph_roots`.
enum class Root { static_field = 1, thread_static, stack, handle, pinned_handle, finalizer_queue, other };

// Other threads can cause young collections before the forced one, and those are walked as well.
enum class Stage { idle, waiting, collecting, done };

std::atomic<Stage> stage{Stage::idle};

// The walk runs on one thread, also under server GC.
GraphTables* tables;
struct {
    int64_t objects, references, waiting_for_finalizer;
} totals;

bool is_taking() { return stage.load(acquire) == Stage::collecting && tables->is_open(); }

// Calls `visit(slot, target)` for each reference. The callback's own list does not tell the fields apart.
template <class Visit>
void for_each_reference(RuntimeId object, Visit visit) {
    runtime->object_references(
        object,
        [](RuntimeId, RuntimeId* slot, void* data) -> int32_t {
            if (*slot) (*static_cast<Visit*>(data))(reinterpret_cast<uintptr_t>(slot), *slot);
            return tables->is_open();
        },
        &visit);
}

// The runtime keeps static fields in arrays of its own. Their elements are the roots that a user knows.
void add_static_roots(RuntimeId array, bool is_per_thread) {
    for_each_reference(array, [=](uintptr_t slot, RuntimeId target) {
        const StaticField* field = static_field_within(slot, 1);
        // A struct is boxed, and its address is that of the box's contents.
        if (!field) field = static_field_within(target + sizeof(void*), 1);
        tables->roots.add(target, is_per_thread ? Root::thread_static : Root::static_field, 0,
                          field ? type_of(field->owner) : TypeId{}, field ? field->name : StringId{});
    });
}

void add_object(RuntimeId object, uint64_t size, RuntimeId type, bool has_references) {
    TypeId id = type_of(type);
    int64_t references = 0;
    if (has_references) {
        bool is_array = note_referring_type(id);
        const StaticField* field = is_array ? static_field_within(object, size) : nullptr;
        if (field) {
            add_static_roots(object, field->is_per_thread);
        } else {
            for_each_reference(object, [&](uintptr_t slot, RuntimeId target) {
                // An object of a collectible type also refers to its loader, from no field.
                tables->references.add(target, is_array || slot - object >= size ? 0 : slot - object);
                references++;
                tables->send_full_blocks();
            });
        }
    }
    tables->objects.add(object, id, (size + sizeof(void*) - 1) & ~uint64_t{sizeof(void*) - 1}, references);
    totals.objects++;
    totals.references += references;
}

bool take_graph(GraphSink& sink, Result& result) {
    // Never destroyed: a snapshot can be under way when the process exits.
    alignas(GraphTables) static char storage[sizeof(GraphTables)];
    if (!tables) tables = new (storage) GraphTables;
    totals = {};
    hold_names(find_static_fields);
    if (!change_events(monitor_gc)) {
        add_notice("no-heap-graph",
                   "No heap graph was taken: the runtime allows none beside another profiler.");
    } else if (tables->open(sink)) {
        stage.store(Stage::waiting);
    }
    result = runtime->force_collection();
    change_events(0, monitor_gc);
    bool is_whole = stage.exchange(Stage::idle) == Stage::done;
    if (is_whole) {
        hold_names([] { add_fields(tables->fields); });
        tables->graphs.add(elapsed(), totals.objects, totals.references, totals.waiting_for_finalizer);
    }
    forget_referring_types();
    forget_static_addresses();
    return tables->close(is_whole);
}

}  // namespace

Result force_collection_with_graph(GraphSink& sink) {
    Result result;
    if (!take_graph(sink, result)) count_loss(Loss::heap_graphs);
    return result;
}

void note_graph_gc_started(int depth) {
    Stage expected = Stage::waiting;
    if (depth >= Collection::full) stage.compare_exchange_strong(expected, Stage::collecting);
}

void finish_graph_walk(ObjectTracker& objects) {
    if (!is_taking() || !totals.objects) return;
    objects.for_each_origin(
        [](uint64_t address, CounterId counter, int64_t estimate, void*) {
            if (!tables->is_open()) return;
            tables->origins.add(address, counter, estimate);
            if (!estimate) tables->send_full_blocks();  // Samples are few, and their table is locked.
        },
        nullptr);
    stage.store(Stage::done);
}

Result on_roots(void*, uint32_t count, const RuntimeId* objects, const uint32_t* kinds, const uint32_t* flags,
                const RuntimeId* functions) {
    enum Flags : uint32_t { pinning = 1, weak = 2 };
    constexpr Root of_kind[] = {Root::other, Root::stack, Root::finalizer_queue, Root::handle};
    for (uint32_t index = 0; index < count && is_taking(); index++) {
        if (!objects[index] || flags[index] & weak) continue;
        Root root = of_kind[kinds[index] < std::size(of_kind) ? kinds[index] : 0];
        if (root == Root::handle && flags[index] & pinning) root = Root::pinned_handle;
        totals.waiting_for_finalizer += root == Root::finalizer_queue;
        FrameId frame = root == Root::stack && functions[index] ? method_frame(functions[index]) : FrameId{};
        tables->roots.add(objects[index], root, frame, 0, 0);
        tables->send_full_blocks();
    }
    return ok;
}

Result on_dependent_handles(void*, uint32_t count, const RuntimeId* keys, const RuntimeId* values) {
    for (uint32_t index = 0; index < count && is_taking(); index++) {
        if (keys[index] && values[index]) tables->dependents.add(keys[index], values[index]);
        tables->send_full_blocks();
    }
    return ok;
}

Result on_object(void*, RuntimeId object, RuntimeId type, uint32_t reference_count) {
    if (!is_taking()) return stop_walking;
    Untracked untracked;
    if (!totals.objects) locate_static_fields();
    size_t size = 0;
    runtime->object_size(object, &size);
    add_object(object, size, type, reference_count != 0);
    tables->send_full_blocks();
    return ok;
}

}  // namespace mxt
