#include "profiler_native/coreclr/tick_weights.h"

#include <algorithm>

namespace mxt {
namespace {

// Among several threads, the gaps between one thread's ticks vary widely. Spreading each correction over this
// many ticks keeps the weights nearly equal, which the reports' margins assume.
constexpr int64_t ticks_to_settle = 4;

}  // namespace

void TickWeights::note_thread(RuntimeId thread, bool is_running) {
    Locked locked(lock_);
    if (Thread* known = find(thread)) {
        *known = threads_.back();
        threads_.pop();
    }
    if (is_running) threads_.push({thread, 0, 0, ticks_, false});
}

void TickWeights::note_pause_ending() {
    Locked locked(lock_);
    for (Thread& thread : threads_) {
        AllocationContext context;
        if (!contexts_.read(thread.id, context) || context.next) continue;
        // Bytes that never filled a context could not be sampled. Later objects are not to blame for them.
        int64_t since_last_pause = context.bytes_allocated() - thread.emptied_at;
        if (since_last_pause < context_size_) thread.settled_to += since_last_pause;
        thread.emptied_at = context.bytes_allocated();
    }
}

int64_t TickWeights::weigh(RuntimeId id, RuntimeId object, uint64_t object_size, int64_t amount) {
    Locked locked(lock_);
    AllocationContext context;
    bool is_first_tick = !contexts_.are_found();
    if (!contexts_.read_refilled(id, object, object_size, context)) return 0;
    if (is_first_tick) ignore_earlier_bytes();
    Thread* thread = find(id);
    if (!thread) return 0;

    auto size = static_cast<int64_t>(object_size);
    if (size < smallest_context)
        context_size_ = std::clamp(context.room(), smallest_context, largest_context);
    // An object that is larger than a context needs a new one in either case.
    if (context.bytes_allocated() == thread->emptied_at && size < context_size_)
        return std::max(size, size * amount / context.room());
    return settle(*thread, context.bytes_allocated() + size, size, amount);
}

TickWeights::Thread* TickWeights::find(RuntimeId id) {
    Thread* found = std::find_if(threads_.begin(), threads_.end(), [=](auto& one) { return one.id == id; });
    return found == threads_.end() ? nullptr : found;
}

// The threads of a process that was attached to have a past.
void TickWeights::ignore_earlier_bytes() {
    for (Thread& thread : threads_) {
        AllocationContext context;
        if (!contexts_.read(thread.id, context)) continue;
        thread.settled_to = context.bytes_allocated();
        if (!context.next) thread.emptied_at = thread.settled_to;
    }
}

int64_t TickWeights::settle(Thread& thread, int64_t allocated, int64_t size, int64_t amount) {
    int64_t owed = allocated - thread.settled_to;
    int64_t ticks_of_others = ticks_++ - thread.ticks_at_start;
    if (!thread.has_ticked) {
        // The first sample also stands for threads that end without one, so it takes the whole amount. That
        // covers the bytes since the last tick of any thread, and only the earlier ones are still owed.
        thread.has_ticked = true;
        thread.settled_to = allocated - (owed - owed / (ticks_of_others + 1));
        return amount;
    }
    int64_t weight = std::max(size, amount + (owed - amount) / ticks_to_settle);
    thread.settled_to += weight;
    return weight;
}

}  // namespace mxt
