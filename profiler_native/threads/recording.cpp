#include "profiler_native/threads/recording.h"

#include "profiler_native/counters/sampling.h"
#include "profiler_native/session/options.h"

namespace mxt {

Recording recording;
MXT_THREAD_LOCAL ThreadFlags this_thread;

void start_recording() {
    // A child's locks may be held by threads that it does not have. The session's fork handler stops it too,
    // but other libraries' handlers can allocate before that, and a raw clone runs none.
    constexpr long wipe_on_fork = 18;
    if (getpagesize() == sizeof recording) syscall(SYS_madvise, &recording, sizeof recording, wipe_on_fork);
    recording.common_label.store(0, relaxed);
    recording.paused.store(options.paused, relaxed);
    recording.native_frames.store(options.native, relaxed);
    recording.sample_interval.store(options.sample ? static_cast<uint32_t>(options.sample_interval) : 0,
                                    relaxed);
    recording.object_interval.store(options.samples_objects() ? object_sample_interval : 0, relaxed);
    publish_settings();
    recording.active.store(true, release);
    recording.generation.fetch_add(1, release);
}

void stop_recording() {
    recording.active.store(false, release);
    recording.generation.fetch_add(1, release);
}

void publish_settings() {
    uint32_t epoch = recording.epoch.load(relaxed);
    prepare_overflow_counter(Heap::managed, {{}, {}, epoch, recording.object_interval.load(relaxed)});
    prepare_overflow_counter(Heap::native, {{}, {}, epoch, recording.sample_interval.load(relaxed)});
    prepare_overflow_counter(Heap::mapped, {{}, {}, epoch, 0});
    recording.generation.fetch_add(1, release);
}

}  // namespace mxt
