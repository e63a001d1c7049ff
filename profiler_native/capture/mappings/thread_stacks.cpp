#include "profiler_native/capture/mappings/thread_stacks.h"

#include <algorithm>

#include "profiler_native/capture/mappings/mapped_lock.h"
#include "profiler_native/model/block.h"
#include "profiler_native/model/switches.h"

namespace mxt {
namespace {

using namespace mapped;

// The reasons to keep a thread's record. The last two also keep its stack.
enum Hold : uint8_t { starting = 1, running = 2, joinable = 4, has_stack = running | joinable };

struct Thread {
    ThreadWork work;
    CounterId counter;
    Range stack;  // Only its size is true, since libc does not tell where it lies without calling malloc.
    uintptr_t handle;  // 0 until the stack is charged.
    uint32_t next;     // In its bucket, or among the unused records.
    uint8_t holds;
};

constexpr unsigned bucket_bits = 10;
Slab<Thread, Use::tables, 8, 20> threads;
uint32_t buckets[1 << bucket_bits];
uint32_t first_unused;

pthread_once_t key_once = PTHREAD_ONCE_INIT;
pthread_key_t end_key;
bool has_end_key;

// A C cast, because pthread_t is a number in glibc and a pointer in musl.
uintptr_t address_of(pthread_t handle) { return (uintptr_t)handle; }

// The link that leads to the thread with this handle, or else the 0 at the end of its bucket.
uint32_t& link_to(uintptr_t handle) {
    uint32_t* link = &buckets[mix(handle) >> (64 - bucket_bits)];
    while (*link && threads[*link].handle != handle) link = &threads[*link].next;
    return *link;
}

void drop(uint32_t index, uint8_t holds) {
    Thread& thread = threads[index];
    bool was_charged = thread.handle && thread.holds & has_stack;
    thread.holds &= static_cast<uint8_t>(~holds);
    if (was_charged && !(thread.holds & has_stack)) {
        accounts.release(thread.stack);
        link_to(thread.handle) = thread.next;
    }
    if (!thread.holds) thread.next = std::exchange(first_unused, index);
}

// Either the starter or the new thread can get here first, and each may detach the thread right afterwards.
void charge(uint32_t index, uintptr_t handle) {
    Thread& thread = threads[index];
    if (thread.handle) return;
    // libc has reused a stack, so its thread was collected by a call that is not followed.
    if (uint32_t earlier = link_to(handle)) drop(earlier, has_stack);
    link_to(handle) = index;
    thread.handle = handle;
    thread.stack.account = accounts.of(thread.counter);
    accounts.allocate(thread.stack);
}

void on_thread_end(void* index) {
    // In a forked child the lock may be held for good.
    if (switches.active.load(relaxed))
        update([=] { drop(static_cast<uint32_t>(reinterpret_cast<uintptr_t>(index)), running); });
}

}  // namespace

ThreadId prepare_thread(ThreadWork work, CounterId counter, size_t stack_size, bool is_joinable) {
    pthread_once(&key_once, [] { has_end_key = pthread_key_create(&end_key, on_thread_end) == 0; });
    uint32_t index = 0;
    update([&] {
        if (!has_end_key) return;
        index = first_unused ? std::exchange(first_unused, threads[first_unused].next) : threads.add();
        if (!index) return;
        Range stack{0, stack_size, 0, {}, {}, Birth::now.load(relaxed), Part::stacks, true};
        auto holds = static_cast<uint8_t>(starting | running | (is_joinable ? joinable : 0));
        threads[index] = {work, counter, stack, 0, 0, holds};
    });
    if (!index) count_loss(Loss::blocks_past_memory_cap);
    return ThreadId{index};
}

void note_thread_created(ThreadId id, const pthread_t* handle) {
    auto index = static_cast<uint32_t>(id);
    update([=] {
        if (!handle) return drop(index, starting | has_stack);
        // A thread that has begun may have freed the memory that `handle` points to.
        if (!threads[index].handle) charge(index, address_of(*handle));
        drop(index, starting);
    });
}

ThreadWork enter_thread(ThreadId id) {
    auto index = static_cast<uint32_t>(id);
    Untracked untracked;
    KeepErrno keep;
    update([=] { charge(index, address_of(pthread_self())); });
    // A key's destructor runs on a return, on pthread_exit and on cancellation.
    pthread_setspecific(end_key, reinterpret_cast<void*>(uintptr_t{index}));
    return threads[index].work;
}

void note_thread_collected(pthread_t handle) {
    update([=] {
        if (uint32_t index = link_to(address_of(handle))) drop(index, joinable);
    });
}

bool copy_stack_owners(Vector<StackOwner>& copy) {
    bool is_whole = true;
    copy.clear();
    bool was_free = update_if_free([&] {
        for (uint32_t first : buckets) {
            for (uint32_t index = first; index; index = threads[index].next)
                is_whole &= copy.push({threads[index].handle, threads[index].stack.account});
        }
    });
    std::sort(copy.begin(), copy.end(), [](auto& one, auto& other) { return one.handle < other.handle; });
    return was_free && is_whole;
}

}  // namespace mxt
