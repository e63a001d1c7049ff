#include "profiler_native/capture/native_blocks.h"

#include "profiler_native/capture/logical_stacks.h"
#include "profiler_native/capture/thread_state.h"
#include "profiler_native/heaps/native/block_table.h"
#include "profiler_native/model/failures.h"
#include "profiler_native/model/losses.h"

namespace mxt {

SampledAddresses sampled_addresses;

namespace {

BlockTable blocks;

// Leaves out the tag that some CPUs allow in a pointer's top byte.
uint64_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address) & ((1ull << 48) - 1); }

MXT_NOINLINE void mark_sampled(uint64_t address, int change) {
    sampled_addresses.at(reinterpret_cast<void*>(static_cast<uintptr_t>(address))).change(change);
}

void empty_table() {
    blocks.clear();
    for (auto& count : sampled_addresses.counts) count.store(0, relaxed);
}

MXT_INLINE void release_block(ThreadState* state, const Block& block) {
    if (MXT_UNLIKELY(sampled_addresses.in_use.load(relaxed))) mark_sampled(block.address(), -1);
    Tally* tally = state ? state->tallies.of(block.counter()) : nullptr;
    if (MXT_UNLIKELY(!tally)) return count_loss(Loss::frees_not_seen, !count_free_at_cap(block));
    Amount amount = weight(block.size(), tally->sample_interval);
    bool temporary = state->last_malloc == block.address();
    // While sampling, the allocations in between went past unrecorded, but they did shorten the gap.
    if (tally->sample_interval) temporary &= this_thread.bytes_to_sample == state->gap_after_last_malloc;
    state->tallies.count_free(*tally, amount, block.born(), temporary);
    if (MXT_UNLIKELY(state->is_finalizer) && tally->thread != state->name) tally->finalized.add(amount);
}

MXT_INLINE bool follow(ThreadState* state, const Block& block) {
    Block old;
    BlockTable::Put put = blocks.put(block, old);
    if (MXT_UNLIKELY(put == BlockTable::Put::replaced)) {
        count_loss(Loss::frees_not_seen);
        release_block(state, old);
    }
    return put != BlockTable::Put::refused;
}

// Whether a signal handler has interrupted this thread's own counting, which may hold a lock. While the
// counting calls the runtime, it is untracked and holds no lock of the blocks. The runtime may then free a
// block that it got from the program, and that free must count.
MXT_INLINE bool is_interrupted() {
    if (MXT_LIKELY(!this_thread.counting) || this_thread.untracked) return false;
    count_loss(Loss::calls_in_signal_handlers);
    return true;
}

// Held while a free is counted. It lowers `untracked`, so that is_interrupted() holds for a signal handler.
class FreeGuard {
public:
    // A thread's state must not be refreshed under the counting that is using it.
    MXT_INLINE ThreadState* state() const { return is_nested_ ? this_thread.state : current_thread_state(); }

private:
    bool is_nested_ = this_thread.counting;
    ReentryGuard counting_;
    ScopedFlag<&ThreadFlags::untracked, false> tracked_;
};

// The gap has run out. Starts the next one, and returns the interval that this block was sampled at, or 0.
MXT_NOINLINE uint32_t take_sample(ThreadState& state, int64_t size) {
    uint32_t interval = state.gap_interval;
    state.gap_interval = state.sample_interval;
    // A thread's first block has met no gap yet. Gaps have no memory, so one can start anywhere.
    if (!interval) {
        this_thread.bytes_to_sample = sampling_gap(state.random, state.sample_interval) - size - (size == 0);
        if (this_thread.bytes_to_sample > 0) return 0;
        interval = state.sample_interval;
    }
    state.gap_after_last_malloc = this_thread.bytes_to_sample =
        sampling_gap(state.random, state.sample_interval);
    return interval;
}

}  // namespace

void count_allocation(const void* address, size_t size, uintptr_t caller, const Registers& from) {
    this_thread.bytes_to_sample = 0;
    if (MXT_UNLIKELY(!switches.active.load(relaxed) || this_thread.untracked || is_interrupted())) {
        // This block has used up the gap, so the next one must not pass for a sample.
        if (this_thread.state) this_thread.state->gap_interval = 0;
        return;
    }
    ReentryGuard guard;
    ThreadState* state = current_thread_state();
    if (MXT_UNLIKELY(!state || !Block::can_hold(size))) return count_loss(Loss::blocks_past_memory_cap);
    ContextId context = state->native_context;
    if (MXT_UNLIKELY(state->sample_interval)) {
        uint32_t interval = take_sample(*state, static_cast<int64_t>(size));
        if (!interval) return;
        if (interval != state->sample_interval) {
            Context earlier = contexts[context];
            earlier.sample_interval = interval;
            context = context_of(earlier);
        }
    }
    state->last_malloc = 0;
    if (MXT_UNLIKELY(state->paused)) return;

    blocks.prefetch(number_of(address));
    NodeId node = logical_stack(*state, state->walker.stack_of_call(from), from, Origin::native_call);
    CounterId counter = state->counter_for(Heap::native, context, node, caller, size, [=] {
        return static_cast<uint32_t>(frames[code_frame(caller)].module);
    });
    Tally* tally = state->tallies.of(counter);
    Block block(number_of(address), size, counter);
    if (MXT_UNLIKELY(!tally || !follow(state, block))) return count_loss(Loss::blocks_past_memory_cap);
    if (MXT_UNLIKELY(sampled_addresses.in_use.load(relaxed))) mark_sampled(block.address(), 1);
    state->tallies.count_allocation(*tally, weight(size, tally->sample_interval), block.born());
    state->last_malloc = static_cast<uintptr_t>(block.address());
}

void count_failure(size_t size, const Registers& from) {
    if (errno != ENOMEM || !size || !is_plausible_request(size) || !switches.active.load(relaxed) ||
        this_thread.untracked || is_interrupted()) {
        return;
    }
    KeepErrno keep;
    ReentryGuard guard;
    ThreadState* state = current_thread_state();
    if (!state) return count_loss(Loss::failed_allocations);
    NodeId node = logical_stack(*state, state->walker.stack_of_call(from), from, Origin::native_call);
    auto module = static_cast<uint32_t>(frames[code_frame(from.pc)].module);
    add_failure(counter_of({node, module, state->native_context, Heap::native, size_class_of(size)}), size);
}

void count_free(const void* address) {
    if (MXT_UNLIKELY(!switches.active.load(relaxed) || is_interrupted())) return;
    // If another thread has had the block, its line and ours then come across together.
    blocks.prefetch(number_of(address));
    __builtin_prefetch(address, for_writing);
    FreeGuard guard;
    Block block;
    if (blocks.take(number_of(address), block)) release_block(guard.state(), block);
}

NativeHeap::NativeHeap(const Options& options) {
    // A thread can have added a block just after the last recording ended.
    if (options.attached) empty_table();
    sampled_addresses.in_use.store(options.sample, relaxed);
    restart_native_peak();
}

NativeHeap::~NativeHeap() { empty_table(); }

bool begin_free(const void* address, Block& block) {
    if (!may_be_followed(address) || !switches.active.load(relaxed) || is_interrupted()) return false;
    FreeGuard guard;
    return blocks.take(number_of(address), block);
}

void end_free(const Block& block, bool was_freed) {
    FreeGuard guard;
    ThreadState* state = guard.state();
    if (was_freed || !follow(state, block)) release_block(state, block);
}

}  // namespace mxt
