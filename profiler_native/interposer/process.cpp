// Calls that the recorder must know of although they allocate nothing.
#include <pthread.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "profiler_native/interposer/next_allocator.h"
#include "profiler_native/session/session.h"
#include "shadowstack/native_modules.h"

using namespace mxt;

namespace {

void note_renamed_thread() {
    if (recording.active.load(relaxed)) recording.generation.fetch_add(1, release);
}

}  // namespace

MXT_EXPORT int dlclose(void* library) {
    static Next<int(void*)> next("dlclose");
    auto* close_library = next.get();
    if (!recording.active.load(relaxed)) return close_library(library);
    begin_native_unload();
    int result = close_library(library);
    end_native_unload();
    return result;
}

// These skip the library's destructor. All that libc's versions do is this system call.
MXT_EXPORT void _exit(int status) {
    end_session();
    for (;;) syscall(SYS_exit_group, status);
}

MXT_EXPORT void _Exit(int status) { _exit(status); }

MXT_EXPORT int pthread_setname_np(pthread_t thread, const char* name) {
    static Next<int(pthread_t, const char*)> next("pthread_setname_np");
    int error = next.get()(thread, name);
    note_renamed_thread();
    return error;
}

MXT_EXPORT int prctl(int option, ...) {
    va_list list;
    va_start(list, option);
    unsigned long arguments[4];
    for (unsigned long& argument : arguments) argument = va_arg(list, unsigned long);
    va_end(list);
    long result = syscall(SYS_prctl, option, arguments[0], arguments[1], arguments[2], arguments[3]);
    if (option == PR_SET_NAME) note_renamed_thread();
    return static_cast<int>(result);
}
