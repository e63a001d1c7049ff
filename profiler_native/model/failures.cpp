#include "profiler_native/model/failures.h"

#include <sys/resource.h>

#include <algorithm>

#include "profiler_native/model/losses.h"
#include "shadowstack/base/futex.h"

namespace mxt {
namespace {

constexpr size_t most_pending = 64;
constexpr uint32_t most_waits = 4;

// Memory is short when these are needed, so they are set aside.
SpinLock lock;
Failure pending[most_pending];
size_t pending_count;

uint32_t added;
std::atomic<uint32_t> reported{0}, written{0};
std::atomic<bool> has_writer{false};

Failure describe(CounterId counter, uint64_t size, int64_t heap_limit) {
    Failure failure{counter, elapsed(), 1, static_cast<int64_t>(size), heap_limit, 0};
    rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        failure.address_limit = static_cast<int64_t>(limit.rlim_cur);
    return failure;
}

}  // namespace

void add_failure(CounterId counter, uint64_t size, int64_t heap_limit) {
    if (counter == CounterId{}) return count_loss(Loss::failed_allocations);
    Failure failure = describe(counter, size, heap_limit);
    uint32_t number;
    {
        Locked locked(lock);
        Failure* known = std::find_if(pending, pending + pending_count,
                                      [=](const Failure& other) { return other.counter == counter; });
        if (known != pending + pending_count) {
            known->count++;
            known->size = std::max(known->size, failure.size);
            return;
        }
        if (pending_count == most_pending) return count_loss(Loss::failed_allocations);
        pending[pending_count++] = failure;
        number = ++added;
    }
    if (number <= most_waits)
        poll_until([=] { return written.load() >= number || !has_writer.load(); }, one_second);
}

void note_failures_can_be_written(bool can) { has_writer.store(can); }

void report_failures(Changes& changes) {
    Locked locked(lock);
    for (size_t index = 0; index < pending_count; index++) changes.failure(pending[index]);
    if (changes.commits) pending_count = 0;
    reported.store(added);
}

void note_failures_written() { written.store(reported.load()); }

}  // namespace mxt
