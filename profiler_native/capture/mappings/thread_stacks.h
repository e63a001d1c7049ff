// Charges each thread's stack, on the mapped heap, to the call stack that started the thread. libc maps it
// without passing through the interposer, and keeps it until the thread has ended and is joined or detached.
#pragma once

#include <pthread.h>

#include "profiler_native/heaps/mapped/accounts.h"
#include "shadowstack/base/vector.h"

namespace mxt {

struct ThreadWork {
    void* (*routine)(void*);
    void* argument;
};

// 0 stands for a thread that is not followed.
enum class ThreadId : uint32_t {};

// The starter calls these before and after pthread_create. `handle` is null if that failed.
ThreadId prepare_thread(ThreadWork work, CounterId counter, size_t stack_size, bool is_joinable);
void note_thread_created(ThreadId id, const pthread_t* handle);

// The new thread calls this first. Its end is then noticed, however it comes.
ThreadWork enter_thread(ThreadId id);

// Call before a join or a detach, while no other thread can have the same handle.
void note_thread_collected(pthread_t handle);

// For the writer. In glibc and musl, a thread's handle is an address at the top of its stack.
struct StackOwner {
    uintptr_t handle;
    AccountId account;
};

// By rising handle. Returns false if the copy could not be made.
bool copy_stack_owners(Vector<StackOwner>& copy);

}  // namespace mxt
