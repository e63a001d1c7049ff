// What the trace says of GCs. docs/format.md defines the figures.
#pragma once

#include "profiler_native/model/counters.h"

namespace mxt {

// Why a GC that allocation had triggered collected gen2.
enum class Escalation : uint8_t { none, large_objects, promotion, memory_load, other };

// What GCs are added up by.
struct GcKind {
    enum Flag : uint8_t { background = 1, compacting = 2, forced_by_recorder = 4 };

    CounterId caller;  // The stack that asked for an induced GC.
    uint8_t generation;
    uint8_t reason;  // The runtime's number.
    Escalation escalation;
    uint8_t flags;

    bool operator==(const GcKind& other) const { return !memcmp(this, &other, sizeof other); }
};

struct GcTotal {
    GcKind kind;
    int64_t count;
    int64_t pause;  // Microseconds, like all times here.
    int64_t longest;
};

struct GcSizes {
    static constexpr int generations = 5;  // With the LOH and the POH.

    int64_t before;
    int64_t after[generations];
    int64_t survived;
};

struct GcRecord {
    GcKind kind;
    int64_t number;
    int64_t time;
    int64_t pause;
    GcSizes sizes;
};

}  // namespace mxt
