// The calls that end a program without running the library's destructor. Within libc they call each other
// directly, so each needs a definition of its own.
#include <alloca.h>
#include <stdarg.h>

#include "profiler_native/capture/interposer/next_allocator.h"
#include "profiler_native/session/endings.h"
#include "profiler_native/session/leaving_host.h"
#include "profiler_native/session/recording.h"

using namespace mxt;

namespace {

using Words = char* const*;

template <class... Arguments>
int forward_exec(Next<int(Arguments...)>& next, Arguments... arguments) {
    auto* function = next.get();
    if (!function) return errno = ENOSYS, -1;
    if (CurrentRecording recording; recording) recording->prepare_for_exec();
    return function(arguments...);
}

// Calls `exec(words)` with a null-ended list of arguments, and `rest` just past it.
template <class Exec>
int with_words(const char* first, va_list& rest, Exec exec) {
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char* word = first; word; word = va_arg(counted, const char*)) count++;
    va_end(counted);
    auto* words = static_cast<char**>(alloca(count * sizeof(char*)));
    words[0] = const_cast<char*>(first);
    for (size_t index = 1; index < count; index++) words[index] = va_arg(rest, char*);
    int result = exec(words);
    va_end(rest);
    return result;
}

}  // namespace

// All that libc's version does is this system call.
MXT_EXPORT void _exit(int status) {
    close_if_host_leaves(caller_registers());
    end_recording();
    for (;;) syscall(SYS_exit_group, status);
}

MXT_EXPORT void _Exit(int status) { _exit(status); }

MXT_EXPORT int daemon(int keep_directory, int keep_streams) {
    MXT_NEXT(next, "daemon", int(int, int));
    if (is_writing()) note_daemon();
    end_recording();
    return next.get()(keep_directory, keep_streams);
}

MXT_EXPORT int execve(const char* path, Words words, Words environment) {
    MXT_NEXT(next, "execve", int(const char*, Words, Words));
    return forward_exec(next, path, words, environment);
}

MXT_EXPORT int execvpe(const char* file, Words words, Words environment) {
    MXT_NEXT(next, "execvpe", int(const char*, Words, Words));
    return forward_exec(next, file, words, environment);
}

MXT_EXPORT int execv(const char* path, Words words) {
    MXT_NEXT(next, "execv", int(const char*, Words));
    return forward_exec(next, path, words);
}

MXT_EXPORT int execvp(const char* file, Words words) {
    MXT_NEXT(next, "execvp", int(const char*, Words));
    return forward_exec(next, file, words);
}

MXT_EXPORT int fexecve(int descriptor, Words words, Words environment) {
    MXT_NEXT(next, "fexecve", int(int, Words, Words));
    return forward_exec(next, descriptor, words, environment);
}

MXT_EXPORT int execl(const char* path, const char* first, ...) {
    va_list rest;
    va_start(rest, first);
    return with_words(first, rest, [&](Words words) { return execv(path, words); });
}

MXT_EXPORT int execlp(const char* file, const char* first, ...) {
    va_list rest;
    va_start(rest, first);
    return with_words(first, rest, [&](Words words) { return execvp(file, words); });
}

MXT_EXPORT int execle(const char* path, const char* first, ...) {
    va_list rest;
    va_start(rest, first);
    return with_words(first, rest, [&](Words words) { return execve(path, words, va_arg(rest, Words)); });
}
