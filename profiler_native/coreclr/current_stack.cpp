#include "profiler_native/coreclr/current_stack.h"

#include "profiler_native/capture/logical_stacks.h"
#include "profiler_native/capture/thread_state.h"

namespace mxt {

CounterId counter_of_current_stack() {
    if (this_thread.counting || !switches.active.load(relaxed)) return {};
    ReentryGuard guard;
    ThreadState* state = current_thread_state();
    if (!state) return {};
    Registers from = caller_registers();
    // A GC can run meanwhile, as it can in a native call.
    NodeId node = logical_stack(*state, state->walker.stack_of_object(from, 0), from, Origin::native_call);
    return counter_of({node, 0, state->object_context, Heap::managed, 0});
}

}  // namespace mxt
