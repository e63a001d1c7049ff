#include "profiler_native/session/leaving_host.h"

#include "profiler_native/session/recording.h"
#include "shadowstack/clr_internals/runtime_library.h"
#include "shadowstack/unwind/stepper.h"

namespace mxt {
namespace {

bool has_only_frames_of_host(const Registers& from) {
    NativeModuleId runtime_module = native_module_at(runtime_address());
    Stepper stepper{};
    stepper.adopt();
    stepper.refresh();
    Position at = stepper.start(from);
    for (size_t depth = 1;; depth++) {
        const Site& site = *at.site;
        if (site.kind == managed_code || site.rule.kind == RuleKind::signal ||
            frames[site.frame].module == runtime_module) {
            return false;
        }
        if (!stepper.step(at, depth)) return stepper.is_outermost(at);
    }
}

}  // namespace

void close_if_host_leaves(const Registers& from) {
    CurrentRecording recording;
    if (!recording || !recording->is_writing() || !recording->profiler() || this_thread.counting) return;
    {
        Untracked untracked;
        ReentryGuard guard;
        if (current_thread_id() != getpid() || !has_only_frames_of_host(from)) return;
    }
    recording->close("");
}

}  // namespace mxt
