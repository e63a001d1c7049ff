#include "profiler_native/coreclr/heap_graph/threads.h"

#include <dirent.h>

#include <algorithm>

#include "profiler_native/capture/thread_names.h"
#include "profiler_native/model/given_names.h"
#include "shadowstack/base/proc.h"

namespace mxt {
namespace {

bool has_lower_id(const ManagedThread& first, const ManagedThread& second) {
    return first.system_id < second.system_id;
}

}  // namespace

void ManagedThreads::list() {
    runtime->for_each_thread([this](RuntimeId thread) { threads_.push({thread, 0}); });
}

const Vector<ManagedThread>& ManagedThreads::settle() {
    for (const ManagedThread& change : changes_) {
        auto is_changed = [&](const ManagedThread& known) { return known.thread == change.thread; };
        threads_.shorten(static_cast<size_t>(std::remove_if(threads_.begin(), threads_.end(), is_changed) -
                                             threads_.begin()));
        if (change.system_id) threads_.push(change);
    }
    changes_.clear();
    // Only now is it certain that a listed thread has not been deleted.
    for (ManagedThread& known : threads_) known.system_id = runtime->system_id_of(known.thread);
    std::sort(threads_.begin(), threads_.end(), has_lower_id);
    return threads_;
}

void ManagedThreads::add_rows(Table& rows) const {
    constexpr char own_prefix[] = "mixedtrace";
    DIR* tasks = opendir("/proc/self/task");
    for (const dirent* task; tasks && (task = readdir(tasks));) {
        ManagedThread thread{0, atoi(task->d_name)};
        char name[32];
        size_t length = read_small_file(Text().add("/proc/self/task/").add(task->d_name).add("/comm").c_str(),
                                        name, sizeof name);
        if (!thread.system_id || !length || strncmp(name, own_prefix, sizeof own_prefix - 1) == 0) continue;
        name[length - 1] = 0;
        StringId full_name = managed_name_of(thread.system_id);
        rows.add(thread.system_id, full_name != StringId{} ? full_name : intern_thread_name(name),
                 std::binary_search(threads_.begin(), threads_.end(), thread, has_lower_id));
    }
    if (tasks) closedir(tasks);
}

}  // namespace mxt
