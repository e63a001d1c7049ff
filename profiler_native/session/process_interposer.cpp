// Calls that the recorder must know of although they allocate nothing.
#include <pthread.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "profiler_native/capture/interposer/next_allocator.h"
#include "profiler_native/session/endings.h"
#include "shadowstack/tree/native_modules.h"

using namespace mxt;

namespace {

// The kernel lets only a process with one thread enter some namespaces.
template <class... Arguments>
int change_namespace(long call, bool needs_one_thread, Arguments... arguments) {
    long result = syscall(call, arguments...);
    if (result != 0 && errno == EINVAL && needs_one_thread && leave_program_alone())
        result = syscall(call, arguments...);
    return static_cast<int>(result);
}

void note_renamed_thread() {
    if (switches.active.load(relaxed)) switches.generation.fetch_add(1, release);
}

}  // namespace

MXT_EXPORT int dlclose(void* library) {
    MXT_NEXT(next, "dlclose", int(void*));
    auto* close_library = next.get();
    if (!switches.active.load(relaxed)) return close_library(library);
    begin_native_unload();
    int result = close_library(library);
    end_native_unload();
    return result;
}

// AddressSanitizer ends a program in which another library comes first, although its malloc is called as
// usual.
MXT_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }

MXT_EXPORT int unshare(int flags) {
    return change_namespace(SYS_unshare, flags & (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM),
                            flags);
}

MXT_EXPORT int setns(int descriptor, int kind) {
    return change_namespace(SYS_setns, !kind || kind & (CLONE_NEWUSER | CLONE_NEWNS), descriptor, kind);
}

MXT_EXPORT int pthread_setname_np(pthread_t thread, const char* name) {
    MXT_NEXT(next, "pthread_setname_np", int(pthread_t, const char*));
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
