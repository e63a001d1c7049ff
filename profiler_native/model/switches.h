// The current recording's settings, published for the program's threads.
#pragma once

#include "profiler_native/model/options.h"
#include "profiler_native/model/thread_flags.h"

namespace mxt {

// Read on every allocation and written rarely, so it has a cache line to itself. The page is its own too,
// and a forked child finds it zeroed.
struct alignas(4096) Switches {
    std::atomic<bool> active;  // False before the start and after the end: frees are not followed either.
    std::atomic<bool> paused;
    std::atomic<bool> native_frames;
    std::atomic<bool> verify_stacks;
    std::atomic<uint32_t> sample_interval;  // For the native heap; 0 counts every block.
    std::atomic<uint32_t> object_interval;  // The same for the managed heap.
    std::atomic<uint64_t> sample_seed;
    std::atomic<uint32_t> epoch;
    std::atomic<uint32_t> first_epoch;   // Earlier ones belong to earlier traces of this process.
    std::atomic<uint32_t> common_label;  // The StringId for threads without a label of their own.
    std::atomic<uint32_t> generation;    // Threads copy the settings when this changes.
};

extern Switches switches;

void switch_on(const Options& options);
void switch_off();

// Call after changing a setting or a thread's name.
void publish_settings();

}  // namespace mxt
