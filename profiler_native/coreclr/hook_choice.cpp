#include "profiler_native/coreclr/hook_choice.h"

#include <sys/prctl.h>

#include "profiler_native/coreclr/il_code.h"
#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/model/switches.h"
#include "shadowstack/clr_internals/hook_flag.h"
#include "shadowstack/clr_internals/runtime_library.h"
#include "shadowstack/clr_internals/thread_roles.h"
#include "shadowstack/deep_frames.h"
#include "shadowstack/shadow_stack.h"

namespace mxt {
namespace {

// Hooks cannot be installed by attaching, so there is one choice for the life of the process.
class HookChoice {
public:
    void start(RuntimeId function) {
        if (!wants_hooks(function)) return;
        std::atomic<State>* state = state_of(method_frame(function));
        State idle = State::idle;
        if (state && state->compare_exchange_strong(idle, State::asked)) flag.begin_compilation();
    }

    // The flag is the whole process's, so the mapper is also called for methods that did not ask.
    FrameId grant(RuntimeId function) {
        FrameId method = find_method_frame(function);
        std::atomic<State>* state = state_of(method);
        State asked = State::asked;
        if (!state || !state->compare_exchange_strong(asked, State::granted)) return {};
        flag.end_compilation();
        return method;
    }

    void finish(RuntimeId function) {
        FrameId method = find_method_frame(function);
        std::atomic<State>* state = state_of(method);
        if (!state) return;
        State last = state->exchange(State::idle);
        if (last == State::asked) flag.end_compilation();
        if (last == State::granted) return;
        // This code could run where an exception has left an entry of the method's earlier, hooked code. The
        // walker cannot tell the two apart, so it must not trust this method's entries again.
        if (frames[method].is_hooked.exchange(false) || last == State::barred) state->store(State::barred);
    }

    HookFlag flag{[](bool is_set) {
        return change_events(is_set ? uint64_t{monitor_enter_leave} : 0, monitor_enter_leave);
    }};

private:
    enum class State : uint8_t { idle, asked, granted, barred };

    std::atomic<State>* state_of(FrameId method) {
        bool is_method = method != FrameId{} && frames[method].kind == FrameKind::method;
        return is_method ? states_.ensure(static_cast<uint32_t>(method)) : nullptr;
    }

    // These IDs are only compared, so it does not matter if their methods have been unloaded.
    std::atomic<RuntimeId>& deep_method(RuntimeId function) {
        return deep_methods_[mix(function) >> (64 - deep_bits)];
    }

    bool wants_hooks(RuntimeId function) {
        deep_frames.take([&](uintptr_t address) {
            RuntimeId deep, version;
            if (runtime->function_at(address, &deep, &version) == ok) deep_method(deep).store(deep, relaxed);
        });
        if (deep_method(function).load(relaxed) == function) return true;
        if (!IlCode(function).calls_in_a_loop()) return false;
        char thread[16] = {};
        prctl(PR_GET_NAME, thread);
        return !is_tiering_thread(thread);
    }

    static constexpr unsigned deep_bits = 9;

    Slab<std::atomic<State>, Use::stacks, 16> states_;
    std::atomic<RuntimeId> deep_methods_[1 << deep_bits] = {};
};

HookChoice choice;
bool is_choosing;

// The hooks get the mapper's result in place of the function ID.
template <FrameId (*grant)(RuntimeId)>
bool install_hooks() {
    Runtime::Mapper* mapper = [](RuntimeId function, void*, int32_t* has_hooks) -> uintptr_t {
        Untracked untracked;
        FrameId method = grant(function);
        *has_hooks = method != FrameId{};
        if (*has_hooks) frames[method].is_hooked.store(true, relaxed);
        return static_cast<uint32_t>(method);
    };
    return runtime->set_mapper(mapper) == ok &&
           runtime->set_hooks(mxt_enter_hook, mxt_leave_hook, mxt_leave_hook) == ok;
}

FrameId grant_if_asked(RuntimeId function) { return choice.grant(function); }

}  // namespace

void hook_chosen_methods() {
    is_choosing = is_tested_runtime(runtime_major_version()) && change_events(monitor_jit_compilation) &&
                  install_hooks<grant_if_asked>();
}

bool hook_all_methods() { return change_events(monitor_enter_leave) && install_hooks<method_frame>(); }

void note_compilation_started(RuntimeId function) {
    Untracked untracked;
    if (is_choosing) choice.start(function);
}

void note_compilation_finished(RuntimeId function) {
    if (is_choosing) choice.finish(function);
}

void note_module_load_started(RuntimeId module) {
    if (is_choosing) choice.flag.begin_module_load(module);
}

void note_module_load_ended(RuntimeId module) {
    if (is_choosing) choice.flag.end_module_load(module);
}

}  // namespace mxt
