#include "profiler_native/capture/mappings/callers.h"

#include "profiler_native/capture/interposer/next_allocator.h"
#include "profiler_native/capture/logical_stacks.h"
#include "profiler_native/capture/native_blocks.h"
#include "profiler_native/capture/thread_state.h"
#include "profiler_native/model/failures.h"
#include "shadowstack/clr_internals/address_space.h"
#include "shadowstack/clr_internals/runtime_library.h"

namespace mxt {
namespace {

bool holds(const NativeModule& module, uintptr_t address) {
    return address - module.start < module.end - module.start;
}

bool is_runtime(const NativeModule& module) {
    // A single-file application has the runtime in its executable.
    if (holds(module, runtime_address())) return true;
    return is_runtime_library(module.path);
}

CounterId counter_of_call(ThreadState& state, NativeModuleId module, uint64_t size, const Registers& from,
                          Area area) {
    ContextId exact = context_of({state.name, state.label, switches.epoch.load(relaxed), 0});
    Origin origin = caller_at(from.pc).part == Part::malloc ? Origin::allocator : Origin::native_call;
    NodeId node = logical_stack(state, state.walker.stack_of_call(from), from, origin);
    return counter_of({node, static_cast<uint32_t>(module), exact, Heap::mapped, size_class_of(size), area});
}

}  // namespace

Caller caller_at(uintptr_t code) {
    NativeModuleId id = native_module_at(code);
    if (id == NativeModuleId{}) return {id, Part::other_mapped};
    const NativeModule& module = native_module(id);
    if (holds(module, reinterpret_cast<uintptr_t>(next_allocator.malloc))) return {id, Part::malloc};
    return {id, is_runtime(module) ? Part::runtime : Part::other_mapped};
}

CounterId mapping_counter(NativeModuleId module, uint64_t size, const Registers& from, Area area) {
    if (this_thread.untracked || this_thread.counting) return {};
    ReentryGuard guard;
    ThreadState* state = current_thread_state();
    return state && !state->paused ? counter_of_call(*state, module, size, from, area) : CounterId{};
}

void count_failed_mapping(uint64_t size, const Registers& from, Area area) {
    Caller caller = caller_at(from.pc);
    // An allocator tries other ways, and if all fail, its caller's request is the one to tell.
    bool is_allocators = caller.part == Part::malloc && area != Area::thread_stack;
    if (this_thread.untracked || this_thread.counting || is_allocators || !is_plausible_request(size)) return;
    KeepErrno keep;
    ReentryGuard guard;
    ThreadState* state = current_thread_state();
    add_failure(state ? counter_of_call(*state, caller.module, size, from, area) : CounterId{}, size);
}

}  // namespace mxt
