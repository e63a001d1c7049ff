#include "profiler_native/tests/session/fake_runtime.h"

#include <cstring>
#include <thread>

#include "profiler_native/coreclr/runtime.h"

extern "C" mxt::Result DllGetClassObject(const mxt::Guid* class_id, const mxt::Guid*, void** result);

namespace mxt::testing {

// The recorder looks for these two in the runtime's data.
struct InternalCall {
    uint32_t (*function)();
    const char* name;
};
__attribute__((used)) InternalCall internal_calls[] = {
    {[] { return FakeRuntime::latency_mode.load(); }, "GetGCLatencyMode"}};
std::atomic<uintptr_t> session_table[64];

namespace {

constexpr auto not_implemented = static_cast<Result>(0x80004001);
constexpr uintptr_t runtime_provider = 1, pipe_provider = 2;
constexpr std::u16string_view provider_names[] = {u"", u"Microsoft-Windows-DotNETRuntime",
                                                  u"Microsoft-DotNETCore-EventPipe"};

// The start of a method table: no components, and the size of an instance.
constexpr uint32_t object_type[] = {0, FakeRuntime::object_size};

template <class... Fields>
std::string pack(Fields... fields) {
    std::string bytes;
    (bytes.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
    return bytes;
}

}  // namespace

FakeRuntime& FakeRuntime::get() {
    static auto* runtime = new FakeRuntime;
    return *runtime;
}

// The slots are those of ICorProfilerInfo13.
FakeRuntime::FakeRuntime() {
    using Self = FakeRuntime*;
    for (int slot = 0; slot < static_cast<int>(std::size(methods_)); slot++)
        define(slot, [] { return not_implemented; });
    define(0, [](Self self, const Guid*, void** found) { return *found = self, ok; });
    define(28, [](Self self) {
        self->forced_gcs++;
        while (self->are_forced_gcs_stuck) std::this_thread::sleep_for(std::chrono::milliseconds(10));
        return self->collect(2), ok;
    });
    define(54, [](Self self, uint32_t capacity, uint32_t* count, GenerationBounds* bounds) {
        size_t bytes = self->heap_.size() * object_size;
        if (capacity) *bounds = {0, reinterpret_cast<uintptr_t>(self->heap_.data()), bytes, bytes};
        return *count = 1, ok;
    });
    define(67, [](Self, void*, void*, uint16_t* major, uint16_t* minor, uint16_t* build) {
        return *major = 10, *minor = *build = 0, ok;
    });
    define(80, [](Self, RuntimeId, size_t* size) { return *size = object_size, ok; });
    define(81, [](Self self, uint32_t* low, uint32_t* high) {
        uint64_t mask = self->mask_.load();
        return *low = static_cast<uint32_t>(mask), *high = static_cast<uint32_t>(mask >> 32), ok;
    });
    define(82, [](Self self, uint32_t low, uint32_t high) {
        return self->mask_ = uint64_t{high} << 32 | low, ok;
    });
    define(101, [](Self self, uint32_t, const EventProvider* provider, int32_t, uint64_t* session) {
        return *session = self->start_session({provider->name == provider_names[runtime_provider], true}), ok;
    });
    define(103, [](Self self, uint64_t session) { return self->stop_session(session), ok; });
    define(105, [](Self, uintptr_t provider, uint32_t capacity, uint32_t*, char16_t* name) {
        return provider_names[provider].copy(name, capacity), ok;
    });
    define(108, [](Self self, RuntimeId object, uint32_t, uintptr_t* handle) {
        std::lock_guard locked(self->handles_lock_);
        return self->handles_[*handle = ++self->last_handle_] = object, ok;
    });
    define(109, [](Self self, uintptr_t handle) {
        std::lock_guard locked(self->handles_lock_);
        if (!self->handles_.erase(handle)) abort();
        return ok;
    });
    define(110, [](Self self, uintptr_t handle, RuntimeId* object) {
        std::lock_guard locked(self->handles_lock_);
        return *object = self->handles_.at(handle), ok;
    });
}

void FakeRuntime::create_profiler() {
    constexpr Guid profiler_id{0x6D697865, 0x6474, 0x4261, {0x83, 0x65, 0x2D, 0x6D, 0x78, 0x74, 0x00, 0x01}};
    void*** factory;
    DllGetClassObject(&profiler_id, nullptr, reinterpret_cast<void**>(&factory));
    reinterpret_cast<Result (*)(void*, void*, const Guid*, void*)>((*factory)[3])(factory, nullptr, nullptr,
                                                                                  &profiler_);
}

Result FakeRuntime::load_at_launch() { return create_profiler(), call_profiler(3, this); }

Result FakeRuntime::attach() { return create_profiler(), call_profiler(80, this); }

void FakeRuntime::send(uintptr_t provider, uint32_t id, const std::string& payload) {
    deliveries_++;
    for (auto& slot : session_table) {
        auto* session = reinterpret_cast<const Session*>(slot.load());
        if (session && session->is_profilers && has_flag(monitor_event_pipe) &&
            (provider == pipe_provider || session->wants_runtime_events))
            call_profiler(95, provider, id, 0u, 0u, nullptr, static_cast<uint32_t>(payload.size()),
                          payload.data());
    }
    deliveries_--;
}

uint64_t FakeRuntime::start_session(Session session) {
    std::lock_guard locked(pipe_lock_);
    auto id = reinterpret_cast<uintptr_t>(new Session(session));
    auto* slot = session_table;
    while (slot->load()) slot++;
    return *slot = id;
}

void FakeRuntime::stop_session(uint64_t id) {
    std::lock_guard locked(pipe_lock_);
    for (auto& slot : session_table) {
        if (slot.load() != id) continue;
        send(pipe_provider, 1);
        slot = 0;
        while (deliveries_.load()) std::this_thread::yield();
        delete reinterpret_cast<Session*>(id);
    }
}

void FakeRuntime::stop_all_sessions() {
    for (auto& slot : session_table) {
        if (uintptr_t id = slot.load()) stop_session(id);
    }
}

void FakeRuntime::run_other_session() { stop_session(start_session({true, false})); }

size_t FakeRuntime::session_count() {
    size_t count = 0;
    for (auto& slot : session_table) count += slot.load() != 0;
    return count;
}

size_t FakeRuntime::handle_count() {
    std::lock_guard locked(handles_lock_);
    return handles_.size();
}

void FakeRuntime::allocate(bool is_kept) {
    gc_turn_.lock();
    std::shared_lock running(running_);
    gc_turn_.unlock();
    size_t half = heap_.size() / 2, index = is_kept ? kept_++ : garbage_++;
    if (index >= half) return;
    Object& object = heap_[is_kept ? index : half + index];
    auto address = reinterpret_cast<RuntimeId>(&object), type = reinterpret_cast<RuntimeId>(object_type);
    object.type = type;
    if (has_flag(monitor_object_allocated)) return void(call_profiler(50, address, type));
    send(runtime_provider, 303,
         pack(0u, uint16_t{0}, type, u'\0', address, uint64_t{object_size}, uint64_t{0}));
}

void FakeRuntime::collect(uint32_t depth) {
    std::lock_guard turn(gc_turn_);
    auto notify = [&](uint64_t flag, int slot) { has_flag(flag) && call_profiler(slot); };
    notify(monitor_suspends, 42);
    std::unique_lock suspended(running_);
    notify(monitor_suspends, 43);
    notify(basic_gc, 73);
    send(runtime_provider, 1, pack(++gc_count_, depth));
    auto start = reinterpret_cast<uintptr_t>(heap_.data());
    send(runtime_provider, 21, pack(0u, 1u, uint16_t{0}, start, uint64_t{kept_.load() * object_size}));
    garbage_ = 0;
    {
        std::lock_guard locked(handles_lock_);
        for (auto& [handle, object] : handles_) {
            if (object >= start + heap_.size() / 2 * object_size) object = 0;
        }
    }
    send(runtime_provider, 2, pack(gc_count_, depth));
    send(runtime_provider, 7);
    notify(monitor_suspends, 45);
}

void FakeRuntime::unload_dynamic_method() { call_profiler(94, RuntimeId{0x1000}); }

}  // namespace mxt::testing
