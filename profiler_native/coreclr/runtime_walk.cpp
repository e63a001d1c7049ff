#include "profiler_native/coreclr/runtime_walk.h"

#include "profiler_native/coreclr/assemblies.h"

namespace mxt {
namespace {

std::atomic<int64_t> stacks_compared{0};
std::atomic<int64_t> stacks_different{0};

// Innermost first, and without the exception dispatcher. Returns false if the runtime could not walk.
bool take_snapshot(Vector<RuntimeId>& functions) {
    functions.clear();
    return ok == walk_managed_frames([&](RuntimeId function) {
               return is_exception_dispatcher(function) || functions.push(function);
           });
}

bool equals_shadow_stack(const Vector<RuntimeId>& functions) {
    const ShadowEntry* entry = mxt_shadow_stack.top;
    if (functions.size() != static_cast<size_t>(entry - mxt_shadow_stack.bottom)) return false;
    for (RuntimeId function : functions) {
        if (frames[entry--->frame].value != function) return false;
    }
    return true;
}

// 0 for what the runtime's walk leaves out.
RuntimeId function_of(const Frame& frame) {
    if (frame.kind == FrameKind::method) return frame.value;
    RuntimeId function, version;
    bool is_managed = frame.kind == FrameKind::code && frame.module == NativeModuleId{} &&
                      runtime->function_at(frame.value, &function, &version) == ok;
    return is_managed && !runtime->is_dynamic(function) && !is_exception_dispatcher(function) ? function : 0;
}

}  // namespace

NodeId locate_after_exception(ThreadState& state, const Registers& from) {
    Vector<RuntimeId>& functions = state.snapshot;
    if (!take_snapshot(functions)) return state.locate_object(from);
    if (equals_shadow_stack(functions)) {
        state.exception_seen = state.unwinding = false;
        return state.locate_object(from);
    }
    NodeId node{};
    for (size_t depth = functions.size(); depth;) node = child_node(node, method_frame(functions[--depth]));
    return node;
}

void check_stack(NodeId node) {
    Vector<RuntimeId>& functions = this_thread.state->snapshot;
    if (!take_snapshot(functions)) return;
    Untracked untracked;
    size_t matched = 0;
    for (; node != NodeId{}; node = nodes[node].parent) {
        RuntimeId function = function_of(frames[nodes[node].frame]);
        if (function && (matched == functions.size() || functions[matched++] != function)) break;
    }
    stacks_compared.fetch_add(1, relaxed);
    if (node != NodeId{} || matched != functions.size()) stacks_different.fetch_add(1, relaxed);
}

void report_stack_checks(Changes& changes) {
    changes.gauge("verify.compared", stacks_compared.load(relaxed));
    changes.gauge("verify.different", stacks_different.load(relaxed));
}

}  // namespace mxt
