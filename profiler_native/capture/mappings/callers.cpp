#include "profiler_native/capture/mappings/callers.h"

#include "profiler_native/capture/interposer/next_allocator.h"
#include "profiler_native/capture/logical_stacks.h"
#include "profiler_native/capture/native_blocks.h"
#include "profiler_native/capture/thread_state.h"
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

}  // namespace

Caller caller_at(uintptr_t code) {
    NativeModuleId id = native_module_at(code);
    if (id == NativeModuleId{}) return {id, Part::other_mapped};
    const NativeModule& module = native_module(id);
    if (holds(module, reinterpret_cast<uintptr_t>(next_allocator.malloc))) return {id, Part::malloc};
    return {id, is_runtime(module) ? Part::runtime : Part::other_mapped};
}

CounterId mapping_counter(NativeModuleId module, uint64_t size, const Registers& from) {
    if (this_thread.untracked || this_thread.counting) return {};
    ReentryGuard guard;
    ThreadState* state = current_thread_state();
    if (!state || state->paused) return {};
    ContextId exact = context_of({state->name, state->label, switches.epoch.load(relaxed), 0});
    Origin origin = caller_at(from.pc).part == Part::malloc ? Origin::allocator : Origin::native_call;
    NodeId node = logical_stack(*state, state->walker.stack_of_call(from), from, origin);
    return state->counter_for(Heap::mapped, exact, node, from.pc, size,
                              [=] { return static_cast<uint32_t>(module); });
}

}  // namespace mxt
