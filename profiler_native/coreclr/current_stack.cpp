#include "profiler_native/coreclr/current_stack.h"

#include "profiler_native/capture/thread_state.h"

namespace mxt {

CounterId counter_of_current_stack() {
    if (this_thread.counting || !switches.active.load(relaxed)) return {};
    ReentryGuard guard;
    ThreadState* state = current_thread_state();
    if (!state) return {};
    NodeId node = state->walker.stack_of_object(caller_registers(), 0);
    return counter_of({node, 0, state->object_context, Heap::managed, 0});
}

}  // namespace mxt
