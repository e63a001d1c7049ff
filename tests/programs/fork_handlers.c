// A library whose fork handlers are registered before the recorder's, and so run first in a child.
#include <pthread.h>
#include <stdlib.h>

static void allocate(void) {
    for (int size = 16; size < 4096; size *= 2) free(malloc(size));
}

int mixedtrace_resume(void) __attribute__((weak));

// A lock is seldom held at the very moment of the fork, so it also asks whether recording is still on.
static void in_child(void) {
    if (mixedtrace_resume && mixedtrace_resume() == 0) abort();
    allocate();
}

__attribute__((constructor)) static void construct(void) { pthread_atfork(allocate, allocate, in_child); }
