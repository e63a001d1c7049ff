// The recording options, from MIXEDTRACE_* variables. options.def defines them.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

constexpr uint64_t operator""_K(unsigned long long count) { return count << 10; }
constexpr uint64_t operator""_M(unsigned long long count) { return count << 20; }
constexpr uint64_t operator""_G(unsigned long long count) { return count << 30; }
constexpr uint64_t operator""_T(unsigned long long count) { return count << 40; }

struct Options {
#define SWITCH(name, ...) bool name = false;
#define CHOICE(name, offer, field, initial, ...) bool field = initial;
#define SIZE(name, offer, initial, ...) uint64_t name = initial;
#define NUMBER(name, ...) uint64_t name = 0;
#define SIGNAL(name, ...) uint64_t name = 0;
#include "profiler_native/model/options.def"

    const char* output = nullptr;
    bool hooks_all_methods = false;  // --stacks hooks was given. By default, only some methods have hooks.
    bool attached = false;

    // Only a profiler that is there from the start can see every object.
    bool samples_objects() const { return sample || attached; }
};

// `settings` is a null-ended list of NAME=value. Returns false, with the reason, if a value is wrong.
bool parse_options(const char* const* settings, Options& parsed, Text& problem);

}  // namespace mxt
