#include "profiler_native/session/commands.h"

#include <stdlib.h>

#include "profiler_native/capture/labels.h"
#include "profiler_native/session/attachment.h"
#include "profiler_native/session/recording.h"
#include "profiler_native/session/signals.h"
#include "profiler_native/session/snapshot.h"

namespace mxt {
namespace {

// It takes no lock, so that it works during a long snapshot.
template <class T>
int change_setting(std::atomic<T>& setting, T value) {
    if (!switches.active.load(acquire)) return ESRCH;
    ReentryGuard guard;
    setting.store(value, relaxed);
    publish_settings();
    return 0;
}

int flush(bool collects, Text& path) {
    CurrentRecording recording;
    return recording ? recording->flush(collects, path) : ESRCH;
}

}  // namespace

int run_command(const char* const* words, Text& reply) {
    const char* argument = words[1] ? words[1] : "";
    auto is = [=](const char* verb) { return strcmp(words[0], verb) == 0; };
    if (is("snapshot")) return mixedtrace_snapshot(argument);
    if (is("stopping")) return take_stop_snapshot();
    if (is("pause")) return mixedtrace_pause();
    if (is("resume")) return mixedtrace_resume();
    if (is("reset")) return mixedtrace_reset();
    if (is("native")) return mixedtrace_set_native_frames(strcmp(argument, "on") == 0);
    if (is("interval")) return mixedtrace_set_sample_interval(strtoull(argument, nullptr, 10));
    if (is("label")) return change_setting(switches.common_label, static_cast<uint32_t>(label_of(argument)));
    if (is("flush")) return flush(strcmp(argument, "collect") == 0, reply);
    if (is("has-runtime")) return runtime ? 0 : ENOEXEC;
    if (is("graph")) return runtime ? send_snapshot(reply) : ENOEXEC;
    if (is("ready")) return can_start_attachment() ? 0 : EBUSY;
    if (is("start")) return start_attachment(words + 1, reply);
    if (is("stop")) return stop_attachment();
    return ENOSYS;
}

int take_stop_snapshot() {
    // The request itself can come before this snapshot is done, and must not be held for another.
    let_stop_requests_pass();
    CurrentRecording recording;
    return recording ? recording->take_snapshot(MomentKind::stop, "") : ESRCH;
}

}  // namespace mxt

using namespace mxt;

int mixedtrace_snapshot(const char* name) {
    constexpr size_t longest_name = 256;
    if (name && strnlen(name, longest_name + 1) > longest_name) return ENAMETOOLONG;
    CurrentRecording recording;
    return recording ? recording->take_snapshot(MomentKind::snapshot, name) : ESRCH;
}

int mixedtrace_pause() { return change_setting(switches.paused, true); }
int mixedtrace_resume() { return change_setting(switches.paused, false); }

int mixedtrace_reset() {
    CurrentRecording recording;
    return recording ? recording->reset() : ESRCH;
}

int mixedtrace_set_native_frames(int enabled) {
    int error = change_setting(switches.native_frames, enabled != 0);
    if (CurrentRecording recording; recording && !error && enabled) recording->note_native_frames();
    return error;
}

int mixedtrace_set_sample_interval(uint64_t bytes) {
    if (bytes < 1 || bytes > 1 << 30) return EINVAL;
    if (switches.active.load(acquire) && !switches.sample_interval.load(relaxed)) return ENOTSUP;
    return change_setting(switches.sample_interval, static_cast<uint32_t>(bytes));
}
