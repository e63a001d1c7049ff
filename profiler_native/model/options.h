// The recording options, from MIXEDTRACE_* variables. docs/recording.md lists them.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

struct Options {
    const char* output = nullptr;
    bool native = false;
    bool sample = false;
    bool hooks = true;
    bool no_inline = false;
    bool heap_graph = false;
    bool paused = false;
    bool verify_stacks = false;
    bool dotnet_only = false;
    uint64_t sample_interval = 128 << 10;
    uint64_t sample_seed = 0;
    uint64_t max_memory = default_memory_cap;
    uint64_t max_file = 1 << 30;
    uint64_t snapshot_rss = 0;
    uint64_t snapshot_signal = 0;
    bool attached = false;

    // Only a profiler that is there from the start can see every object.
    bool samples_objects() const { return sample || attached; }
};

// `settings` is a null-ended list of NAME=value. Returns false, with the reason, if a value is wrong.
bool parse_options(const char* const* settings, Options& parsed, Text& problem);

}  // namespace mxt
