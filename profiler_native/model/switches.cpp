#include "profiler_native/model/switches.h"

#include "profiler_native/model/sampling.h"

namespace mxt {

Switches switches;
MXT_THREAD_LOCAL ThreadFlags this_thread;

void switch_on(const Options& options) {
    // A child's locks may be held by threads that it does not have. The recording's fork handler stops it
    // too, but other libraries' handlers can allocate before that, and a raw clone runs none.
    constexpr long wipe_on_fork = 18;
    if (getpagesize() == sizeof switches) syscall(SYS_madvise, &switches, sizeof switches, wipe_on_fork);
    switches.common_label.store(0, relaxed);
    switches.verify_stacks.store(options.verify_stacks, relaxed);
    switches.sample_seed.store(options.sample_seed, relaxed);
    switches.paused.store(options.paused, relaxed);
    switches.native_frames.store(options.native, relaxed);
    switches.sample_interval.store(options.sample ? static_cast<uint32_t>(options.sample_interval) : 0,
                                   relaxed);
    switches.object_interval.store(options.samples_objects() ? object_sample_interval : 0, relaxed);
    publish_settings();
    switches.active.store(true, release);
    switches.generation.fetch_add(1, release);
}

void switch_off() {
    switches.active.store(false, release);
    switches.generation.fetch_add(1, release);
}

void publish_settings() {
    uint32_t epoch = switches.epoch.load(relaxed);
    prepare_overflow_counter(Heap::managed, {{}, {}, epoch, switches.object_interval.load(relaxed)});
    prepare_overflow_counter(Heap::native, {{}, {}, epoch, switches.sample_interval.load(relaxed)});
    prepare_overflow_counter(Heap::mapped, {{}, {}, epoch, 0});
    switches.generation.fetch_add(1, release);
}

}  // namespace mxt
