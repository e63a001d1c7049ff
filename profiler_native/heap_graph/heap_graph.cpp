#include "profiler_native/heap_graph/heap_graph.h"

#include "profiler_native/counters/losses.h"
#include "profiler_native/counters/measures.h"
#include "profiler_native/heap_graph/fields.h"
#include "profiler_native/heap_graph/statics.h"
#include "profiler_native/managed_heap/managed_heap.h"
#include "profiler_native/managed_heap/sampled_objects.h"
#include "profiler_native/session/options.h"
#include "profiler_native/threads/own_thread.h"
#include "profiler_native/threads/recording.h"
#include "profiler_native/writer/graph_tables.h"

namespace mxt {
namespace {

enum Event : uint32_t {
    started = 1,
    ended = 2,
    roots = 16,
    dependents = 17,
    objects = 18,
    static_roots = 38
};

// The `kind` column of `graph_roots`.
enum class Root { static_field = 1, thread_static, stack, handle, pinned_handle, finalizer_queue, other };

// Other threads can cause young collections before the forced one, and those are walked as well.
enum class Stage { idle, waiting, collecting, done };

SpinLock taking_lock;
std::atomic<Stage> stage{Stage::idle};
std::atomic<uint32_t> full_collection{0};

// The walk runs on one thread, also under server GC.
GraphTables* tables;
struct {
    int64_t objects, references, waiting_for_finalizer;
} totals;

uint32_t read_row_count(Payload& payload) {
    payload.skip(sizeof(uint32_t));
    auto count = payload.read<uint32_t>();
    payload.skip(sizeof(uint16_t));
    return count;
}

void add_roots(Payload payload) {
    enum Kind : uint8_t { on_stack, in_finalizer_queue, in_handle };
    enum Flags : uint32_t { pinning = 1, weak = 2 };
    for (uint32_t count = read_row_count(payload); count-- && !payload.at_end();) {
        auto object = payload.read<RuntimeId>();
        auto kind = payload.read<uint8_t>();
        auto flags = payload.read<uint32_t>();
        auto function = payload.read<RuntimeId>();
        if (!object || flags & weak) continue;
        Root root = kind == on_stack             ? Root::stack
                    : kind == in_finalizer_queue ? Root::finalizer_queue
                    : kind != in_handle          ? Root::other
                    : flags & pinning            ? Root::pinned_handle
                                                 : Root::handle;
        totals.waiting_for_finalizer += root == Root::finalizer_queue;
        tables->roots.add(object, root, kind == on_stack && function ? method_frame(function) : FrameId{}, 0,
                          0);
    }
}

void add_dependents(Payload payload) {
    for (uint32_t count = read_row_count(payload); count-- && !payload.at_end();) {
        auto key = payload.read<RuntimeId>();
        auto value = payload.read<RuntimeId>();
        payload.skip(sizeof(RuntimeId));
        if (key && value) tables->dependents.add(key, value);
    }
}

// Calls `visit(slot, target)` for each reference. The runtime's own edge events do not say which field it is.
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
                          field && field->owner ? type_of(field->owner) : TypeId{},
                          field ? field->name : StringId{});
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

void add_objects(Payload payload) {
    if (!totals.objects) locate_static_fields();
    for (uint32_t count = read_row_count(payload); count-- && !payload.at_end();) {
        auto object = payload.read<RuntimeId>();
        auto size = payload.read<uint64_t>();
        auto type = static_cast<RuntimeId>(payload.read<uint64_t>());
        add_object(object, size, type, payload.read<uint64_t>() != 0);
    }
}

// The recorder's tables have the new addresses only once the collection has ended, which is after the walk.
void add_origins() {
    if (options.samples_objects()) {
        return sampled_objects.for_each([](const Sample& sample) {
            tables->origins.add(sample.object.address(), sample.object.counter(), sample.weight.bytes);
        });
    }
    managed_heap.for_each([](const Block& object) {
        if (!tables->is_open()) return;
        tables->origins.add(object.address(), object.counter(), 0);
        tables->send_full_blocks();
    });
}

void note_start(Payload payload) {
    auto number = payload.read<uint32_t>();
    bool is_full = payload.read<uint32_t>() >= Collection::full;
    full_collection.store(is_full ? number : 0);
    Stage expected = is_full ? Stage::waiting : Stage::collecting;
    // A full collection that runs in the background is not walked.
    stage.compare_exchange_strong(expected, is_full ? Stage::collecting : Stage::waiting);
}

bool take_graph(Result& result) {
    static GraphTables kept;
    tables = &kept;
    totals = {};
    hold_names(find_static_fields);
    if (tables->open()) stage.store(Stage::waiting);
    result = runtime->force_collection();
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

Result force_collection_with_graph() {
    if (!options.heap_graph) return runtime->force_collection();
    if (!lock_within(taking_lock, 60 * one_second)) {
        count_loss(Loss::heap_graphs);
        return runtime->force_collection();
    }
    Result result;
    if (!take_graph(result)) count_loss(Loss::heap_graphs);
    taking_lock.unlock();
    return result;
}

void handle_graph_event(uint32_t id, Payload payload) {
    Stage now = stage.load(acquire);
    if (MXT_LIKELY(now == Stage::idle) || now == Stage::done) return;
    if (id == started) return note_start(payload);
    bool is_of_walk = id == roots || id == dependents || id == objects || id == static_roots;
    bool is_end = id == ended && payload.read<uint32_t>() == full_collection.load() && totals.objects;
    if (now != Stage::collecting || !(is_of_walk || is_end) || !tables->is_open()) return;
    Untracked untracked;
    if (id == static_roots && options.attached) note_ownerless_static_fields(payload);
    if (id == roots) add_roots(payload);
    if (id == dependents) add_dependents(payload);
    if (id == objects) add_objects(payload);
    if (is_end) add_origins();
    tables->send_full_blocks();
    if (is_end) stage.store(Stage::done);
}

}  // namespace mxt
