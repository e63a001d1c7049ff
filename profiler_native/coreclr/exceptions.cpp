#include "profiler_native/coreclr/exceptions.h"

#include "profiler_native/capture/thread_state.h"

namespace mxt {
namespace {

void mark(bool unwinding) {
    ReentryGuard guard;
    if (ThreadState* state = current_thread_state()) {
        state->exception_seen = true;
        state->unwinding = unwinding;
    }
}

}  // namespace

void note_exception_thrown() { mark(this_thread.state && this_thread.state->unwinding); }

void note_unwinding() { mark(true); }

void note_filter_entered(RuntimeId function) {
    note_exception_thrown();
    ReentryGuard guard;
    mxt_shadow_stack.enter_filter(method_frame(function));
}

void note_filter_left() {
    note_exception_thrown();
    mxt_shadow_stack.leave_filter();
}

void note_handler_entered() {
    ExceptionClause clause;
    bool is_known = runtime->exception_clause(&clause) == ok;
    if (is_known) mxt_shadow_stack.pop_to(inside_clause_frame(clause.frame_pointer));
    mark(!is_known);
}

}  // namespace mxt
