#include "profiler_native/coreclr/failed_objects.h"

#include "profiler_native/coreclr/assemblies.h"
#include "profiler_native/coreclr/current_stack.h"
#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/model/failures.h"
#include "profiler_native/model/switches.h"
#include "shadowstack/clr_internals/gc_failure.h"
#include "shadowstack/clr_internals/internal_calls.h"

namespace mxt {
namespace {

// Looking for the size takes milliseconds, and a program can fail without end.
constexpr uint32_t most_searches = 32;

std::atomic<uint32_t> last_gc{0}, last_gc_without_space{0}, gc_of_last_failure{0}, searches{0};
std::atomic<int64_t> heap_limit{0};

bool is_out_of_memory(RuntimeId exception) {
    RuntimeId module = 0;
    Token token = 0, wanted = 0;
    RuntimeId type = *reinterpret_cast<const RuntimeId*>(exception);
    if (runtime->class_info(type, &module, &token, 0, nullptr, nullptr) < 0 ||
        module != core_library_module())
        return false;
    Metadata* metadata = assemblies[assembly_of(module)].metadata;
    return metadata && metadata->find_type(u"System.OutOfMemoryException", &wanted) == ok && token == wanted;
}

}  // namespace

void note_gc_for_failures(uint32_t number, uint32_t reason) {
    constexpr uint32_t no_space_for_small = 5, no_space_for_large = 6;
    last_gc.store(number, relaxed);
    if (reason != no_space_for_small && reason != no_space_for_large) return;
    if (!last_gc_without_space.exchange(number)) change_events(monitor_exceptions);
}

void on_exception_thrown(RuntimeId exception) {
    if (!switches.active.load(relaxed) || this_thread.untracked || this_thread.counting) return;
    Untracked untracked;
    KeepErrno keep;
    if (!is_out_of_memory(exception)) return;
    // An exception that is thrown again, as by `await`, comes with no GC since the last.
    uint32_t gc = last_gc_without_space.load();
    if (gc_of_last_failure.exchange(gc) == gc) return;
    uint64_t size = 0;
    if (searches.fetch_add(1, relaxed) < most_searches) {
        size = size_of_failed_allocation(gc, last_gc.load(relaxed));
        heap_limit.store(GcHardLimit().bytes(), relaxed);
    }
    CounterId counter = counter_of_current_stack();
    ReentryGuard guard;
    add_failure(counter, size, heap_limit.load(relaxed));
}

void stop_watching_for_failures() {
    if (last_gc_without_space.exchange(0)) change_events(0, monitor_exceptions);
    searches.store(0, relaxed);
}

}  // namespace mxt
