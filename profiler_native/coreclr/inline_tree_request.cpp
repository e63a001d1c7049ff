#include "profiler_native/coreclr/inline_tree_request.h"

#include <stdlib.h>

#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/model/thread_flags.h"

namespace mxt {
namespace {

constexpr char setting[] = "DOTNET_RichDebugInfo";
constexpr char16_t wide_setting[] = u"DOTNET_RichDebugInfo";

struct {
    bool is_prepared = false;
    std::atomic<bool> awaits_jit{false};
    SpinLock lock;
} request;

}  // namespace

void prepare_inline_tree_request() {
    request.is_prepared =
        !getenv(setting) && !getenv("COMPlus_RichDebugInfo") && setenv(setting, "1", 0) == 0;
}

void restore_environment() {
    if (request.is_prepared) unsetenv(setting);
}

void request_inline_trees() {
    if (!request.is_prepared) return;
    runtime->change_environment(wide_setting, nullptr);
    request.awaits_jit.store(true);
}

void before_compilation() {
    if (!request.awaits_jit.load(relaxed)) return;
    Untracked untracked;
    Locked locked(request.lock);
    if (request.awaits_jit.load()) runtime->change_environment(wide_setting, u"1");
}

void after_compilation() {
    if (!request.awaits_jit.load(relaxed)) return;
    Untracked untracked;
    Locked locked(request.lock);
    if (!request.awaits_jit.exchange(false)) return;
    runtime->change_environment(wide_setting, nullptr);
}

}  // namespace mxt
