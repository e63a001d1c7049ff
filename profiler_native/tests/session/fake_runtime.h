// Stands in for CoreCLR, which cannot run under a sanitizer. It loads the profiler through COM as the runtime
// does, allocates objects, collects them, and shuts down in the runtime's order. Every other call is refused.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "profiler_native/coreclr/com.h"

namespace mxt::testing {

// The part that makes it an ICorProfilerInfo. As a base class, it comes first in memory.
struct ComMethods {
    void** vtable_ = methods_;
    void* methods_[128];
};

class FakeRuntime : ComMethods {
public:
    // It lasts as long as the process, like the real one.
    static FakeRuntime& get();

    Result load_at_launch();
    Result attach();

    // Any thread may call these. A kept object survives every GC; any other dies at the next.
    void allocate(bool is_kept);
    void collect(uint32_t depth);
    void unload_dynamic_method();

    // Another tool's EventPipe session comes and goes.
    void run_other_session();

    // Stops EventPipe, runs `exit_handlers`, and makes the Shutdown callback.
    template <class Handlers>
    void shut_down(Handlers exit_handlers) {
        stop_all_sessions();
        exit_handlers();
        call_profiler(4);
    }

    size_t handle_count();
    size_t session_count();
    std::atomic<int> forced_gcs{0};
    std::atomic<bool> are_forced_gcs_stuck{false};
    static inline std::atomic<uint32_t> latency_mode{0};

    static constexpr uint32_t object_size = 32;

private:
    struct Object {
        RuntimeId type;
        char fields[object_size - sizeof(RuntimeId)];
    };

    struct Session {
        bool wants_runtime_events;
        bool is_profilers;
    };

    FakeRuntime();
    void create_profiler();
    bool has_flag(uint64_t flag) const { return mask_.load() & flag; }
    uint64_t start_session(Session session);
    void stop_session(uint64_t id);
    void stop_all_sessions();
    void send(uintptr_t provider, uint32_t id, const std::string& payload = {});

    template <class... Arguments>
    Result call_profiler(int slot, Arguments... arguments) {
        return reinterpret_cast<Result (*)(void*, Arguments...)>((*profiler_)[slot])(profiler_, arguments...);
    }

    template <class Function>
    void define(int slot, Function function) {
        methods_[slot] = reinterpret_cast<void*>(+function);
    }

    void*** profiler_ = nullptr;
    std::atomic<uint64_t> mask_{0};

    std::shared_mutex running_;  // A GC takes it whole, and so suspends the threads that allocate.
    std::mutex gc_turn_;         // Threads queue behind a GC that is waiting, so that it cannot starve.
    uint32_t gc_count_ = 0;

    // The kept objects lie at the start, and garbage in the second half, which each GC empties.
    std::vector<Object> heap_{1 << 16};
    std::atomic<size_t> kept_{0};
    std::atomic<size_t> garbage_{0};

    std::mutex handles_lock_;
    std::map<uintptr_t, RuntimeId> handles_;
    uintptr_t last_handle_ = 0;

    std::mutex pipe_lock_;
    std::atomic<int> deliveries_{0};  // Under way; a session does not end before they have.
};

}  // namespace mxt::testing
