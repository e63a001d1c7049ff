#include "profiler_native/session/commands.h"

#include <stdlib.h>

#include "profiler_native/capture/mappings/mapped_heap.h"
#include "profiler_native/coreclr/gc_events.h"
#include "profiler_native/heaps/managed/managed_heap.h"
#include "profiler_native/heaps/managed/sampled_objects.h"
#include "profiler_native/heaps/native/tallies.h"
#include "profiler_native/model/facts.h"
#include "profiler_native/model/switches.h"
#include "profiler_native/session/attachment.h"
#include "profiler_native/session/signals.h"
#include "profiler_native/session/writer.h"

namespace mxt {
namespace {

constexpr size_t longest_name = 256;

// Keeps epochs and their moments in step.
SpinLock command_lock;

template <class Action>
int while_recording(Action action, uint64_t patience = snapshot_patience) {
    if (!switches.active.load(acquire)) return ESRCH;
    Untracked untracked;
    KeepErrno keep;
    if (!lock_within(command_lock, patience)) return ETIMEDOUT;
    int error = switches.active.load(acquire) ? action() : ESRCH;
    command_lock.unlock();
    return error;
}

// It takes no lock, so that it works during a long snapshot.
template <class T>
int change_setting(std::atomic<T>& setting, T value) {
    if (!switches.active.load(acquire)) return ESRCH;
    ReentryGuard guard;
    setting.store(value, relaxed);
    publish_settings();
    return 0;
}

void start_epoch() {
    ReentryGuard guard;
    switches.epoch.fetch_add(1, relaxed);
    publish_settings();
}

// Brings the file up to date for a reader, without starting an epoch.
int flush(bool collects, Text& path) {
    return while_recording([&] {
        if (collects && runtime && !collect_garbage(snapshot_patience, false)) return ETIMEDOUT;
        path.add(trace_path());
        return write_moment("tick");
    });
}

}  // namespace

int carry_out(const char* const* words, Text& reply) {
    const char* argument = words[1] ? words[1] : "";
    auto is = [=](const char* verb) { return strcmp(words[0], verb) == 0; };
    if (is("snapshot")) return take_snapshot(argument);
    if (is("pause")) return mixedtrace_pause();
    if (is("resume")) return mixedtrace_resume();
    if (is("reset")) return mixedtrace_reset();
    if (is("native")) return mixedtrace_set_native_frames(strcmp(argument, "on") == 0);
    if (is("interval")) return mixedtrace_set_sample_interval(strtoull(argument, nullptr, 10));
    if (is("label")) return change_setting(switches.common_label, static_cast<uint32_t>(label_of(argument)));
    if (is("flush")) return flush(strcmp(argument, "collect") == 0, reply);
    if (is("ready")) return can_start_attachment() ? 0 : EBUSY;
    if (is("start")) return start_attachment(words + 1, reply);
    if (is("stop")) return while_recording(stop_attachment);
    return ENOSYS;
}

int take_snapshot(const char* name, uint64_t patience) {
    if (name && strnlen(name, longest_name + 1) > longest_name) return ENAMETOOLONG;
    auto take = [=] {
        if (runtime && !collect_garbage(patience)) {
            add_notice("no-snapshot-collection",
                       "The runtime did not collect for a snapshot, so its live objects are unconfirmed.");
        }
        start_epoch();
        int error = write_moment("snapshot", name);
        if (name && strcmp(name, "stop") == 0) note_stop_snapshot();
        return error;
    };
    return while_recording(take, patience);
}

}  // namespace mxt

using namespace mxt;

int mixedtrace_snapshot(const char* name) { return take_snapshot(name); }

int mixedtrace_pause() { return change_setting(switches.paused, true); }
int mixedtrace_resume() { return change_setting(switches.paused, false); }

int mixedtrace_reset() {
    return while_recording([] {
        start_epoch();
        int error = write_moment("reset");
        managed_heap.restart_peaks();
        sampled_objects.restart_peaks();
        restart_native_peak();
        restart_mapped_peak();
        return error;
    });
}

int mixedtrace_set_native_frames(int enabled) {
    static std::atomic<bool> is_in_properties{false};
    int error = change_setting(switches.native_frames, enabled != 0);
    ReentryGuard guard;
    if (!error && enabled && !is_in_properties.exchange(true)) add_property("native", 1);
    return error;
}

int mixedtrace_set_sample_interval(uint64_t bytes) {
    if (bytes < 1 || bytes > 1 << 30) return EINVAL;
    if (switches.active.load(acquire) && !switches.sample_interval.load(relaxed)) return ENOTSUP;
    return change_setting(switches.sample_interval, static_cast<uint32_t>(bytes));
}
