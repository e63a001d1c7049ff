#include "profiler_native/coreclr/heap_graph/process_copy.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "profiler_native/model/cgroup.h"
#include "profiler_native/model/own_thread.h"
#include "shadowstack/base/proc.h"
#include "shadowstack/base/strings.h"

namespace mxt {
namespace {

void become_harmless() {
    // A socket or a locked file must close when the program closes it.
    use_private_descriptors();
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0) {
        syscall(SYS_write, score, "1000", 4L);
        close(score);
    }
    syscall(SYS_prctl, PR_SET_NAME, "mixedtrace walk", 0L, 0L, 0L);
    syscall(SYS_prctl, PR_SET_DUMPABLE, 0L, 0L, 0L, 0L);
}

long wait_for(pid_t pid, long options) { return syscall(SYS_wait4, pid, nullptr, options | __WALL, nullptr); }

// Whether there is memory for the worst case, in which the program rewrites every page meanwhile.
bool has_room() {
    constexpr int64_t reserve = 64 << 20;
    // Under strict accounting, all that a copy could ever write is charged at once, at the program's expense.
    char overcommit[4];
    read_small_file("/proc/sys/vm/overcommit_memory", overcommit, sizeof overcommit);
    int64_t resident = process_size().resident_bytes;
    return overcommit[0] != '2' && resident && memory_room() > resident + resident / 4 + reserve;
}

// The number that follows `label` in a file of /proc, or 0.
long number_in(const char* path, const char* label, int base) {
    char text[2048];
    read_small_file(path, text, sizeof text);
    const char* found = strstr(text, label);
    return found ? strtol(found + strlen(label), nullptr, base) : 0;
}

// A page that the program touches after a fork becomes a new page, and a transfer that is under way may still
// go to the old one. open(2) warns of this for O_DIRECT. Pinned pages are those of RDMA, io_uring and the
// like.
bool lets_devices_write_to_memory() {
    bool is_direct = number_in("/proc/thread-self/status", "\nVmPin:", 10);
    DIR* descriptors = opendir("/proc/self/fdinfo");
    if (!descriptors) return is_direct;
    for (const dirent* entry; !is_direct && (entry = readdir(descriptors));) {
        is_direct =
            number_in(Text().add("/proc/self/fdinfo/").add(entry->d_name).c_str(), "\nflags:", 8) & O_DIRECT;
    }
    closedir(descriptors);
    return is_direct;
}

}  // namespace

bool ProcessCopy::is_harmless() { return has_room() && !lets_devices_write_to_memory(); }

ProcessCopy::Side ProcessCopy::make() {
    KeepErrno keep;
    // In the copy, the runtime's handlers would pass a Ctrl-C on to the program a second time.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    long pid = syscall(SYS_clone, static_cast<long>(CLONE_FILES), 0L, 0L, 0L, 0L);
    if (pid == 0) {
        become_harmless();
        return Side::copy;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (pid < 0) return Side::failed;
    pid_ = static_cast<pid_t>(pid);
    return Side::original;
}

void ProcessCopy::leave() {
    for (;;) syscall(SYS_exit_group, 0L);
}

bool ProcessCopy::is_running() {
    if (pid_ && wait_for(pid_, WNOHANG) != 0) pid_ = 0;
    return pid_;
}

void ProcessCopy::end() {
    if (!is_running()) return;
    kill(pid_, SIGKILL);
    while (wait_for(pid_, 0) < 0 && errno == EINTR) {
    }
    pid_ = 0;
}

}  // namespace mxt
