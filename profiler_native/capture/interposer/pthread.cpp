// The calls that make libc map a thread's stack, and let it go again.
#include "profiler_native/capture/interposer/next_allocator.h"
#include "profiler_native/capture/interposer/tail_call.h"
#include "profiler_native/capture/mappings/callers.h"
#include "profiler_native/capture/mappings/thread_stacks.h"

using namespace mxt;

namespace {

// 0 if the program supplies the stack, which is then counted already as a block or a mapping.
size_t stack_size_of(const pthread_attr_t* attributes) {
    size_t size = 0;
    if (!attributes) {
        pthread_attr_t usual;
        pthread_attr_init(&usual);
        size = stack_size_of(&usual);
        pthread_attr_destroy(&usual);
        return size;
    }
    // If none was supplied, musl fails and glibc gives a stack that ends at address 0.
    void* start = nullptr;
    if (pthread_attr_getstack(attributes, &start, &size) == 0 && reinterpret_cast<uintptr_t>(start) + size)
        return 0;
    pthread_attr_getstacksize(attributes, &size);
    return size;
}

bool is_joinable(const pthread_attr_t* attributes) {
    int state = PTHREAD_CREATE_JOINABLE;
    if (attributes) pthread_attr_getdetachstate(attributes, &state);
    return state == PTHREAD_CREATE_JOINABLE;
}

ENDS_IN_JUMP void* begin_thread(void* id) {
    ThreadWork work = enter_thread(ThreadId{static_cast<uint32_t>(reinterpret_cast<uintptr_t>(id))});
    JUMP_TO work.routine(work.argument);
}

}  // namespace

MXT_EXPORT int pthread_create(pthread_t* handle, const pthread_attr_t* attributes, void* (*routine)(void*),
                              void* argument) {
    MXT_NEXT(next, "pthread_create", int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*));
    auto* create = next.get();
    if (!switches.active.load(relaxed) || this_thread.untracked)
        return create(handle, attributes, routine, argument);

    Registers from = caller_registers();
    size_t size = stack_size_of(attributes);
    CounterId counter = mapping_counter(caller_at(from.pc).module, size, from, Area::thread_stack);
    ThreadId id{};
    if (counter != CounterId{})
        id = prepare_thread({routine, argument}, counter, size, is_joinable(attributes));
    int error;
    {
        // glibc's block for thread-local storage goes with the stack from thread to thread, so whoever
        // allocated it first would be blamed for the threads of others.
        Untracked untracked;
        error = id == ThreadId{} ? create(handle, attributes, routine, argument)
                                 : create(handle, attributes, begin_thread,
                                          reinterpret_cast<void*>(static_cast<uintptr_t>(id)));
    }
    if (id != ThreadId{}) note_thread_created(id, error ? nullptr : handle);
    if (error == EAGAIN || error == ENOMEM) count_failed_mapping(size, from, Area::thread_stack);
    return error;
}

MXT_EXPORT int pthread_join(pthread_t handle, void** result) {
    MXT_NEXT(next, "pthread_join", int(pthread_t, void**));
    if (switches.active.load(relaxed)) note_thread_collected(handle);
    return next.get()(handle, result);
}

MXT_EXPORT int pthread_detach(pthread_t handle) {
    MXT_NEXT(next, "pthread_detach", int(pthread_t));
    if (switches.active.load(relaxed)) note_thread_collected(handle);
    return next.get()(handle);
}
