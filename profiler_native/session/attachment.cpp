#include "profiler_native/session/attachment.h"

#include <iterator>

#include "profiler_native/capture/interposer/imports.h"
#include "profiler_native/capture/native_blocks.h"
#include "profiler_native/coreclr/assemblies.h"
#include "profiler_native/coreclr/gc_events.h"
#include "profiler_native/coreclr/profiler.h"
#include "profiler_native/coreclr/sampled_allocations.h"
#include "profiler_native/heaps/native/tallies.h"
#include "profiler_native/mixedtrace.h"
#include "profiler_native/model/losses.h"
#include "profiler_native/model/options.h"
#include "profiler_native/session/control.h"
#include "profiler_native/session/session.h"

namespace mxt {
namespace {

// ICorProfilerModuleEnum.
struct ModuleList : ComObject {
    bool next(RuntimeId& module) {
        uint32_t count = 0;
        return call(7, uint32_t{1}, &module, &count) == ok && count == 1;
    }
};

SpinLock module_list_lock;
bool is_recording;

void meet_modules(size_t count) {
    Locked locked(module_list_lock);
    ComObject* list = nullptr;
    if (runtime->list_modules(&list) != ok) return;
    for (RuntimeId module; count-- && static_cast<ModuleList*>(list)->next(module);)
        note_module_loaded(module);
    list->release();
}

// The core library must come before any module that loads meanwhile, and none may fall in between.
void meet_running_program() {
    static bool has_met = false;
    if (has_met) return;
    has_met = true;
    meet_modules(1);
    ask_for_idle_events();
    meet_modules(SIZE_MAX);
}

// Counters cannot be taken back from the threads, so the earlier ones stay, and new files leave them out.
void forget_earlier_recording() {
    forget_blocks();
    for (auto& loss : losses) loss.store(0, relaxed);
    switches.first_epoch.store(switches.epoch.fetch_add(1) + 1);
    Birth::now.store(0, relaxed);
    // Libraries have been unloaded unseen.
    begin_native_unload();
    end_native_unload();
}

int submit_verb(const char* const* words) {
    if (!options.attached || !runtime) return switches.active.load() ? EBUSY : ENOTCONN;
    Text reply;
    return submit(words, reply);
}

}  // namespace

void wait_for_module_list() {
    if (lock_within(module_list_lock, 5 * one_second)) module_list_lock.unlock();
}

bool can_start_attachment() { return options.attached && !is_recording; }

int start_attachment(const char* const* settings, Text& problem) {
    if (!can_start_attachment()) return EBUSY;
    Options parsed;
    if (!parse_options(settings, parsed, problem)) return EINVAL;
    parsed.attached = true;
    parsed.hooks = false;
    options = parsed;
    meet_running_program();
    forget_earlier_recording();
    // Counting starts only once every free is seen.
    redirect_imports();
    is_recording = true;
    int error = start_attached_session();
    restart_native_peak();
    if (!error && !ask_for_events()) {
        problem.add("the runtime refused the profiler's requests");
        error = EPERM;
    }
    if (error) stop_attachment();
    return error;
}

int stop_attachment() {
    if (!is_recording) return ENOTCONN;
    close_dotnet_session(collect_at_exit);
    stop_events();
    ask_for_idle_events();
    restore_imports();
    forget_samples();
    forget_collections();
    forget_blocks();
    is_recording = false;
    return 0;
}

}  // namespace mxt

int mixedtrace_start(const char* const* settings) {
    const char* words[32] = {"start"};
    for (size_t count = 0; settings && settings[count]; count++) {
        if (count + 2 == std::size(words)) return E2BIG;
        words[count + 1] = settings[count];
    }
    mxt::this_thread.bytes_to_sample = 0;
    return mxt::submit_verb(words);
}

int mixedtrace_stop() {
    const char* words[] = {"stop", nullptr};
    return mxt::submit_verb(words);
}
