#include "profiler_native/coreclr/runtime_walk.h"

#include <algorithm>

#include "profiler_native/coreclr/assemblies.h"

namespace mxt {
namespace {

std::atomic<int64_t> stacks_compared{0};
std::atomic<int64_t> stacks_different{0};
std::atomic<int64_t> stacks_on_shadow_stack{0};
std::atomic<int64_t> most_entries{0};

// Innermost first, and without the exception dispatcher. Returns false if the runtime could not walk.
bool take_snapshot(Vector<RuntimeId>& functions) {
    functions.clear();
    return ok == walk_managed_frames([&](RuntimeId function) {
               return is_exception_dispatcher(function) || functions.push(function);
           });
}

// 0 for what the runtime's walk leaves out.
RuntimeId function_of(const Frame& frame) {
    RuntimeId function, version;
    bool is_managed = frame.kind == FrameKind::code && frame.module == NativeModuleId{} &&
                      runtime->function_at(frame.value, &function, &version) == ok;
    return is_managed && !runtime->is_dynamic(function) && !is_exception_dispatcher(function) ? function : 0;
}

void note_shadow_stack(const ShadowStack& shadow) {
    auto seen =
        std::count_if(shadow.bottom, shadow.top + 1, [](const ShadowEntry& entry) { return entry.callers; });
    if (seen) stacks_on_shadow_stack.fetch_add(1, relaxed);
    if (seen > most_entries.load(relaxed)) most_entries.store(seen, relaxed);
}

}  // namespace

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
    note_shadow_stack(mxt_shadow_stack);
    if (node != NodeId{} || matched != functions.size()) stacks_different.fetch_add(1, relaxed);
}

void report_stack_checks(Changes& changes) {
    changes.gauge("verify.compared", stacks_compared.load(relaxed));
    changes.gauge("verify.different", stacks_different.load(relaxed));
    changes.gauge("verify.on_shadow_stack", stacks_on_shadow_stack.load(relaxed));
    changes.gauge("verify.most_entries", most_entries.load(relaxed));
}

}  // namespace mxt
