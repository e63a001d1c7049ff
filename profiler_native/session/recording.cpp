#include "profiler_native/session/recording.h"

#include <new>

#include "profiler_native/capture/mappings/mapped_heap.h"
#include "profiler_native/heaps/native/tallies.h"
#include "profiler_native/model/facts.h"
#include "profiler_native/session/complain.h"
#include "profiler_native/session/control.h"
#include "profiler_native/session/endings.h"
#include "profiler_native/session/properties.h"
#include "shadowstack/base/proc.h"

namespace mxt {
namespace {

void start_epoch() {
    ReentryGuard guard;
    switches.epoch.fetch_add(1, relaxed);
    publish_settings();
}

}  // namespace

Recording::Recording(const Options& options) : options_(options), next_rss_limit_(options.snapshot_rss) {
    // Counters cannot be taken back from the threads. So those of earlier recordings stay, in earlier epochs,
    // and this trace leaves them out.
    if (options.attached) switches.first_epoch.store(switches.epoch.fetch_add(1) + 1);
    start_clock.store(clock_microseconds(), relaxed);
    Birth::now.store(0, relaxed);
    start_call_tree();
}

Recording* Recording::start(const Options& options) {
    void* pages = map_pages(sizeof(Recording), Use::essential);
    if (!pages) return nullptr;
    auto* recording = new (pages) Recording(options);
    current_.store(recording);
    switch_on(options);
    set_memory_cap(options.max_memory);
    return recording;
}

bool Recording::retire() {
    Recording* recording = current_.load();
    if (!recording) return true;
    Profiler* profiler = recording->profiler();
    if (profiler) profiler->stop();
    auto is_idle = [=] { return recording->writer_.is_idle() && (!profiler || profiler->is_idle()); };
    if (!poll_until(is_idle, one_second)) return false;
    current_.store(nullptr);
    // Those who come now find nothing, and those who are inside find that it has ended.
    for (unsigned attempt = 0; users_.load(); attempt++) back_off(attempt);
    recording->~Recording();
    unmap_pages(recording, sizeof(Recording), Use::essential);
    return true;
}

void Recording::abandon() {
    switch_off();
    current_.store(nullptr);
}

int Recording::open_file(const char* path, Existing existing) {
    add_process_properties(options_);
    int error = writer_.start(path, existing);
    if (error) switch_off();
    state_.store(error ? State::ended : State::writing);
    return error;
}

bool Recording::is_writing() const {
    State state = state_.load();
    return (state == State::writing || state == State::closing) && getpid() == process_;
}

bool Recording::start_profiler() {
    profiler_.store(&profiler_storage_.emplace(options_, writer_, writer_.wakings()), release);
    return profiler()->start();
}

void Recording::catch_up() {
    if (Profiler* managed = profiler()) managed->objects().catch_up();
}

void Recording::report(Changes& changes) {
    if (Profiler* managed = profiler()) managed->report(changes);
    report_native_changes(changes);
    losses_.report(changes);
    changes.gauge("tracer.bytes", static_cast<int64_t>(mapped_bytes()));
    changes.gauge("tracer.cap", static_cast<int64_t>(memory_cap()));
    changes.gauge("paused", switches.paused.load(relaxed));
}

template <class Command>
int Recording::run_command(Command command) {
    if (state_.load() != State::writing || getpid() != process_) return ESRCH;
    Untracked untracked;
    KeepErrno keep;
    Locked locked(command_lock_);
    return state_.load() == State::writing ? command() : ESRCH;
}

// Returns false, with a notice, if there is a runtime and no GC could be had.
bool Recording::collect(const char* code, const char* when, GcOccasion occasion) {
    ForcedGc::Outcome outcome = profiler() ? profiler()->collect(occasion) : ForcedGc::Outcome::done;
    if (outcome == ForcedGc::Outcome::done) return true;
    Text text;
    text.add("No full GC was made ").add(when).add(", because ").add(ForcedGc::reason_for(outcome));
    add_notice(code, text.add(". Live objects are unconfirmed there.").c_str());
    return false;
}

int Recording::take_snapshot(MomentKind kind, const char* name) {
    return run_command([=] {
        collect("no-snapshot-collection", "for a snapshot",
                kind == MomentKind::stop ? GcOccasion::stop : GcOccasion::snapshot);
        start_epoch();
        return writer_.write_moment(kind, name);
    });
}

// Brings the file up to date for a reader, without starting an epoch.
int Recording::flush(bool collects, Text& path) {
    return run_command([&] {
        if (collects) collect("no-dump-collection", "for `ctl dump`", GcOccasion::dump);
        path.add(writer_.path());
        return writer_.write_moment(MomentKind::tick);
    });
}

int Recording::reset() {
    return run_command([this] {
        start_epoch();
        int error = writer_.write_moment(MomentKind::reset);
        if (profiler()) profiler()->objects().restart_peaks();
        restart_native_peak();
        restart_mapped_peak();
        return error;
    });
}

void Recording::note_native_frames() {
    ReentryGuard guard;
    if (!has_native_frames_.exchange(true)) add_property("native", 1);
}

// The snapshot's GC may bring the size down again, so the next one waits for further growth.
bool Recording::has_outgrown_rss_limit() {
    if (!next_rss_limit_ || state_.load() != State::writing) return false;
    auto size = static_cast<uint64_t>(process_size().resident_bytes);
    if (size <= next_rss_limit_) return false;
    next_rss_limit_ = size + size / 4;
    return true;
}

void Recording::prepare_for_exec() {
    if (is_writing()) writer_.write_moment(is_dotnet() ? MomentKind::tick : MomentKind::exec);
}

void Recording::close(const char* name) {
    State expected = State::writing;
    if (getpid() != process_ || !state_.compare_exchange_strong(expected, State::closing)) return;
    Untracked untracked;
    // After a detach the GC starts finalizers, and what they free must not hide a leak.
    switch_off();
    writer_.write_moment(MomentKind::closing);
    collect("no-final-collection", "at the end", *name ? GcOccasion::detach : GcOccasion::exit);
    finish(MomentKind::exit, name);
}

// A runtime that goes without its last GC has been stopped by a signal or from native code.
void Recording::end() { finish(is_dotnet() ? MomentKind::tick : MomentKind::exit, ""); }

void Recording::finish(MomentKind kind, const char* name) {
    if (!is_writing() || state_.exchange(State::ended) == State::ended) return;
    KeepErrno keep;
    switch_off();
    if (!options_.attached) stop_control();
    note_surviving_children();
    if (int error = writer_.stop(kind, name)) complain("the trace is incomplete: ", strerror(error));
}

void end_recording() {
    if (CurrentRecording recording; recording) recording->end();
}

}  // namespace mxt
