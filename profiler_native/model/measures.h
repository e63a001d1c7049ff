// The figures that the heaps report per counter. docs/format.md defines them.
#pragma once

#include "profiler_native/model/counters.h"
#include "profiler_native/model/gc_records.h"

namespace mxt {

struct Amount {
    int64_t count;
    int64_t bytes;

    bool is_zero() const { return !(count | bytes); }
    Amount operator-(const Amount& other) const { return {count - other.count, bytes - other.bytes}; }
    void operator+=(const Amount& other) { count += other.count, bytes += other.bytes; }
    void operator-=(const Amount& other) { *this = *this - other; }
};

enum class Measure {
    allocated,
    temporary,
    freed,
    finalized,
    peak,
    confirmed,
    largest_confirmed,
    own_peak,
    births,
    resident,
    promoted,
    tenured,
    freed_gen1,
    freed_gen2,
    weak_handles,
    strong_handles,
    pinned_handles,
    dependent_handles,
    fixed_assemblies,
    collectible_assemblies,
    kinds
};

// The failed allocations of one counter.
struct Failure {
    CounterId counter;
    int64_t time;  // Of the first.
    int64_t count;
    int64_t size;  // Of the largest. It is 0 if unknown, as the limits are if there are none.
    int64_t heap_limit;
    int64_t address_limit;
};

// Where a heap reports what changed since the last committed moment.
class Changes {
public:
    virtual void add(Measure measure, CounterId counter, Amount change) = 0;
    virtual void gauge(const char* name, int64_t value) = 0;
    virtual void census(uint32_t type, int generation, Amount survivors) = 0;
    virtual void failure(const Failure& failure) = 0;
    virtual void gc(const GcRecord& gc) = 0;
    virtual void gc_total(const GcTotal& total) = 0;
    virtual void gc_pauses(int generation, int64_t at_least, int64_t count) = 0;

    // Whether this moment is kept. If not, the next one reports the same changes again.
    bool commits = false;

    // Reports a figure, given what has been committed of it.
    void level(Measure measure, CounterId counter, Amount value, Amount& committed) {
        if (!(value - committed).is_zero()) add(measure, counter, value - committed);
        if (commits) committed = value;
    }

    // Reports a figure that counts from the last commit.
    void flow(Measure measure, CounterId counter, Amount& pending) {
        if (!pending.is_zero()) add(measure, counter, pending);
        if (commits) pending = {};
    }

protected:
    ~Changes() = default;
};

// Microseconds since recording started.
inline std::atomic<uint64_t> start_clock{0};
inline int64_t elapsed_at(uint64_t clock) {
    uint64_t start = start_clock.load(relaxed);
    return clock > start ? static_cast<int64_t>(clock - start) : 0;
}
inline int64_t elapsed() { return elapsed_at(clock_microseconds()); }

}  // namespace mxt
