#include "profiler_native/coreclr/early_jit.h"

#include "profiler_native/coreclr/assemblies.h"
#include "profiler_native/coreclr/il_code.h"
#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/model/thread_flags.h"
#include "shadowstack/clr_internals/inline_tree_request.h"

namespace mxt {
namespace {

std::atomic<bool> is_starting{false};

bool is_start_up_method(RuntimeId function) {
    MethodToken method = MethodToken::of(function);
    Metadata* metadata =
        method.token && method.module == core_library_module() ? metadata_of(method.module) : nullptr;
    Token type;
    return metadata && metadata->find_type(start_up_class, &type) == ok &&
           metadata->find_method(type, start_up_method) == method.token;
}

}  // namespace

void start_early_jit() {
    if (!is_inline_tree_variable_ours()) return;
    is_starting.store(true);
    if (loads_jit_late(runtime_major_version())) change_events(monitor_precompiled_code_searches);
}

void on_precompiled_code_search(RuntimeId function, int32_t* may_use) {
    Untracked untracked;
    *may_use = !is_start_up_method(function);
    if (!*may_use) change_events(0, monitor_precompiled_code_searches);
}

void end_early_jit() {
    if (!core_library_module() || !is_starting.exchange(false)) return;
    Untracked untracked;
    change_events(0, monitor_precompiled_code_searches);
    runtime->change_environment(inline_tree_variable, nullptr);
}

}  // namespace mxt
