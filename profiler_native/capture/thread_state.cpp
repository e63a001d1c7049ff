#include "profiler_native/capture/thread_state.h"

#include "profiler_native/capture/thread_names.h"
#include "shadowstack/base/thread_slots.h"
#include "shadowstack/clr_internals/thread_roles.h"

namespace mxt {
namespace {

ThreadSlots<ThreadState> states;
std::atomic<uint64_t> threads_started{0};

void adopt(ThreadState& state) {
    state.label = {};
    state.next_object = state.last_malloc = 0;
    state.gap_interval = 0;
    uint64_t seed = switches.sample_seed.load(relaxed);
    if (!seed) seed = clock_microseconds();
    state.random.seed(seed * 0xD1342543DE82EF95ull +
                      threads_started.fetch_add(1, relaxed) * 0xAF251AF3B0F025B5ull);
    state.walker.adopt();
}

}  // namespace

void ThreadState::refresh() {
    generation = switches.generation.load(acquire);
    paused = switches.paused.load(relaxed);
    walker.show_native_frames(switches.native_frames.load(relaxed));
    counts_objects = !paused && switches.active.load(relaxed);
    sample_interval = switches.sample_interval.load(relaxed);
    name = current_thread_name();
    is_finalizer = is_finalizer_thread(text_of(name));
    refresh_contexts();
}

void ThreadState::refresh_contexts() {
    StringId shown_label = label != StringId{} ? label : StringId{switches.common_label.load(relaxed)};
    uint32_t epoch = switches.epoch.load(relaxed);
    object_context = context_of({name, shown_label, epoch, switches.object_interval.load(relaxed)});
    native_context = context_of({name, shown_label, epoch, sample_interval});
}

ThreadState* prepare_thread_state() {
    ThreadState* state = this_thread.state;
    bool is_new = !state;
    if (is_new) {
        if (!(state = states.claim())) return nullptr;
        adopt(*state);
        this_thread.state = state;
    }
    if (is_new || state->generation != switches.generation.load(relaxed)) state->refresh();
    uint32_t code = code_generation.load(acquire);
    // An unloaded class or library may have given its address to another.
    if (state->code_generation_seen && state->code_generation_seen != code) {
        memset(static_cast<void*>(state->recent), 0, sizeof state->recent);
        memset(state->recent_details, 0, sizeof state->recent_details);
    }
    state->code_generation_seen = code;
    return state;
}

}  // namespace mxt
