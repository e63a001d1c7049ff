#include "profiler_native/coreclr/profiler.h"

#include "profiler_native/coreclr/awaits/await_chains.h"
#include "profiler_native/coreclr/early_jit.h"
#include "profiler_native/coreclr/handlers.h"
#include "profiler_native/coreclr/hook_choice.h"
#include "profiler_native/coreclr/load_contexts.h"
#include "profiler_native/coreclr/loaded_assemblies.h"
#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/coreclr/runtime_walk.h"
#include "profiler_native/model/facts.h"
#include "profiler_native/model/losses.h"
#include "shadowstack/clr_internals/address_lookup_gate.h"
#include "shadowstack/clr_internals/unreported_objects.h"

namespace mxt {
namespace {

constexpr uint64_t recording_events = basic_gc | monitor_suspends | monitor_event_pipe;

void ask_for_unreported_objects() {
    if (runtime_major_version() < first_version_with_unreported_objects || disable_unreported_allocation())
        return;
    add_notice("unreported-objects",
               "This runtime could not be made to report all objects, so many boxed values and combined "
               "delegates may be missing. --sample sees them all.");
}

}  // namespace

Profiler::Profiler(const Options& options, GraphSink& graphs, FutexCounter& writer_wakings)
    : options_(options),
      graphs_(options, graphs),
      objects_(options.samples_objects() ? static_cast<ObjectTracker&>(sampler_.emplace())
                                         : exact_.emplace(writer_wakings)) {}

bool Profiler::start() {
    uint64_t events = naming_events | recording_events;
    if (exact_) events |= monitor_object_allocated | enable_object_allocated;
    if (options_.no_inline) events |= disable_inlining;
    if (options_.attached && GenerationTableGate::is_needed(runtime_major_version())) {
        events &= ~uint64_t{basic_gc};
        basic_gc_gate_.close();
    }
    address_lookups.reset();
    if (!change_events(events)) return false;
    // Precompiled code has had its methods inlined already.
    if (options_.no_inline) change_events(disable_precompiled_code);
    start_await_chains(exact_.has_value());
    if (!options_.attached) {
        start_early_jit();
        watch_for_handlers();
    }
    handles_.start();
    if (exact_) ask_for_unreported_objects();
    if (sampler_ && options_.attached)
        runtime->for_each_thread([this](RuntimeId thread) { sampler_->note_thread(thread, true); });
    if (options_.hooks_all_methods && !hook_all_methods()) return false;
    if (options_.hooks && !options_.hooks_all_methods) hook_chosen_methods();
    bool has_events = options_.attached ? events_.start_after_attach(objects_.events())
                                        : events_.start_at_launch(objects_.events());
    if (has_events) address_lookups.open();
    return has_events;
}

void Profiler::stop() {
    address_lookups.close();
    handles_.stop();
    basic_gc_gate_.forget();
    // A GC that is announced after the events have ended would pass for one whose events were lost.
    change_events(0, basic_gc);
    events_.stop();
    change_events(0, recording_events);
}

ForcedGc::Outcome Profiler::collect(GcOccasion occasion) {
    int64_t before = gcs_.full_gcs();
    ForcedGc::Outcome outcome = graphs_.collect(occasion, forced_gc_, objects_);
    bool was_followed = gcs_.full_gcs() > before;
    return outcome == ForcedGc::Outcome::done && !was_followed ? ForcedGc::Outcome::failed : outcome;
}

void Profiler::report(Changes& changes) {
    objects_.report(changes);
    gcs_.report(changes);
    handles_.report(changes);
    report_assembly_counts(changes);
    add_assembly_loaders(assembly_loaders_);
    assembly_loaders_.report(changes);
    report_load_contexts(changes);
    report_stack_checks(changes);
}

void Profiler::on_event(uintptr_t provider, uint32_t id, uint32_t, uint32_t, const void*, uint32_t length,
                        const uint8_t* payload) {
    if (events_.accept(provider) && !objects_.handle_event(id, {payload, length}))
        gcs_.handle_event(id, {payload, length});
}

void Profiler::on_thread_started(RuntimeId thread) {
    if (sampler_) sampler_->note_thread(thread, true);
}

void Profiler::on_thread_ended(RuntimeId thread) {
    if (sampler_) sampler_->note_thread(thread, false);
}

void Profiler::on_suspending(int32_t reason) {
    address_lookups.on_suspending();
    basic_gc_gate_.on_suspending(reason);
    events_.on_suspending();
    forced_gc_.on_suspending();
}

void Profiler::on_suspended() {
    note_objects_can_move(true);
    forced_gc_.on_suspended();
    if (basic_gc_gate_.could_open() && forced_gc_.is_outside_no_gc_region() && basic_gc_gate_.open())
        change_events(basic_gc);
}

void Profiler::on_collection() {
    basic_gc_gate_.on_gc_started();
    gcs_.on_started();
}

void Profiler::on_resuming() {
    note_objects_can_move(false);
    if (basic_gc_gate_.close_unless_gc_started()) change_events(0, basic_gc);
    forced_gc_.on_resuming();
    events_.on_resuming();
    address_lookups.on_resuming();
}

void Profiler::on_gc_judged() {
    if (std::exchange(judged_full_gcs_, gcs_.full_gcs()) != gcs_.full_gcs())
        count_load_contexts(!forced_gc_.is_idle());
    graph_callbacks::on_gc_judged();
}

void Profiler::on_gc_started() {
    // The pause was passed over, so this GC comes without its generation bounds.
    if (basic_gc_gate_.could_open()) count_loss(Loss::collections_not_followed);
    graph_callbacks::on_gc_under_way();
}

}  // namespace mxt
