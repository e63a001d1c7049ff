#include "profiler_native/control/commands.h"

#include "profiler_native/coreclr/gc_events.h"
#include "profiler_native/managed_heap/managed_heap.h"
#include "profiler_native/managed_heap/sampled_objects.h"
#include "profiler_native/mapped_heap/mapped_heap.h"
#include "profiler_native/native_heap/tallies.h"
#include "profiler_native/session/facts.h"
#include "profiler_native/threads/recording.h"
#include "profiler_native/writer/writer.h"

namespace mxt {
namespace {

constexpr size_t longest_name = 256;

// Keeps epochs and their moments in step.
SpinLock command_lock;

template <class Action>
int while_recording(Action action, uint64_t patience = snapshot_patience) {
    if (!recording.active.load(acquire)) return ESRCH;
    Untracked untracked;
    KeepErrno keep;
    if (!lock_within(command_lock, patience)) return ETIMEDOUT;
    int error = recording.active.load(acquire) ? action() : ESRCH;
    command_lock.unlock();
    return error;
}

// It takes no lock, so that it works during a long snapshot.
template <class T>
int change_setting(std::atomic<T>& setting, T value) {
    if (!recording.active.load(acquire)) return ESRCH;
    Counting counting;
    setting.store(value, relaxed);
    publish_settings();
    return 0;
}

void start_epoch() {
    Counting counting;
    recording.epoch.fetch_add(1, relaxed);
    publish_settings();
}

}  // namespace

int take_snapshot(const char* name, uint64_t patience) {
    if (name && strnlen(name, longest_name + 1) > longest_name) return ENAMETOOLONG;
    auto take = [=] {
        if (runtime && !collect_garbage(patience)) {
            add_notice("no-snapshot-collection",
                       "The runtime did not collect for a snapshot, so its live objects are unconfirmed.");
        }
        start_epoch();
        return write_moment("snapshot", name);
    };
    return while_recording(take, patience);
}

}  // namespace mxt

using namespace mxt;

int mixedtrace_snapshot(const char* name) { return take_snapshot(name); }

int mixedtrace_pause() { return change_setting(recording.paused, true); }
int mixedtrace_resume() { return change_setting(recording.paused, false); }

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
    int error = change_setting(recording.native_frames, enabled != 0);
    Counting counting;
    if (!error && enabled && !is_in_properties.exchange(true)) add_property("native", 1);
    return error;
}

int mixedtrace_set_sample_interval(uint64_t bytes) {
    if (bytes < 1 || bytes > 1 << 30) return EINVAL;
    if (recording.active.load(acquire) && !recording.sample_interval.load(relaxed)) return ENOTSUP;
    return change_setting(recording.sample_interval, static_cast<uint32_t>(bytes));
}
