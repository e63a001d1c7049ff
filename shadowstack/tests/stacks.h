// Helpers for tests that look at stacks.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <vector>

#include "shadowstack/tests/check.h"
#include "shadowstack/walker.h"

namespace mxt::testing {

inline const bool started = (start_call_tree(), true);

// Outermost first.
inline std::vector<FrameId> frames_of(NodeId node) {
    std::vector<FrameId> found;
    for (; node != NodeId{}; node = nodes[node].parent) found.push_back(nodes[node].frame);
    std::reverse(found.begin(), found.end());
    return found;
}

inline bool is_cut(NodeId node) { return frames_of(node).front() == marker_frame(Marker::cut); }

inline Walker& this_walker(bool with_native_frames = true) {
    static thread_local Walker walker;
    static thread_local bool adopted;
    if (!adopted) walker.adopt();
    walker.show_native_frames(with_native_frames);
    adopted = true;
    return walker;
}

// The stack of its caller.
MXT_NOINLINE inline NodeId take_stack() { return this_walker().stack_of_call(caller_registers()); }

template <class Body>
void run_on_thread(Body body, size_t stack_size = 1 << 20) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    pthread_t thread;
    auto start = [](void* argument) {
        return (*static_cast<Body*>(argument))(), static_cast<void*>(nullptr);
    };
    CHECK_EQ(pthread_create(&thread, &attributes, start, &body), 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
}

struct Plugin {
    explicit Plugin(const char* path) : handle(dlopen(path, RTLD_NOW)) { CHECK(handle); }

    void* handle;
    int (*call_back)(void (*)()) = reinterpret_cast<int (*)(void (*)())>(dlsym(handle, "call_back"));

    uintptr_t address() const { return reinterpret_cast<uintptr_t>(call_back); }

    void unload() {
        begin_native_unload();
        dlclose(handle);
        end_native_unload();
    }
};

}  // namespace mxt::testing
