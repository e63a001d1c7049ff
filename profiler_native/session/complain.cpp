#include "profiler_native/session/complain.h"

#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>

#include "shadowstack/base/strings.h"

namespace mxt {
namespace {

struct stat original;

bool can_complain() {
    struct stat now;
    pollfd readiness{STDERR_FILENO, POLLOUT, 0};
    return fstat(STDERR_FILENO, &now) == 0 && now.st_dev == original.st_dev &&
           now.st_ino == original.st_ino && poll(&readiness, 1, 0) == 1 && readiness.revents == POLLOUT;
}

}  // namespace

void remember_standard_error() { fstat(STDERR_FILENO, &original); }

void complain(const char* problem, const char* detail) {
    KeepErrno keep;
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    Text line;
    line.add("mixedtrace: ").add(problem).add(detail).add("\n");
    if (can_complain()) syscall(SYS_write, STDERR_FILENO, line.c_str(), line.size());
    pthread_setcancelstate(cancellation, nullptr);
}

}  // namespace mxt
