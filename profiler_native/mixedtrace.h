/* The functions of libmixedtrace.so that a program can call. docs/production.md explains them.
 *
 * Text is UTF-8. Each `int` result is 0 or an errno value: ESRCH if nothing is being recorded.
 * Any thread may call them, but not from a signal handler. */
#ifndef MIXEDTRACE_H
#define MIXEDTRACE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

const char* mixedtrace_version(void);

/* Runs a full GC, then marks a moment for `--at` and `--since`. The name can be null. */
int mixedtrace_snapshot(const char* name);

/* While paused nothing new is counted, but frees are still followed. */
int mixedtrace_pause(void);
int mixedtrace_resume(void);

/* Starts the totals afresh. The trace keeps the earlier part. */
int mixedtrace_reset(void);

int mixedtrace_set_native_frames(int enabled);

/* Mean bytes between native samples, from 1 to 2^30. ENOTSUP if the recording is exact. */
int mixedtrace_set_sample_interval(uint64_t bytes);

/* Labels what the calling thread allocates from now on. Null removes the label. */
int mixedtrace_set_label(const char* label);

/* For a library with a pool of its own: its blocks then count like malloc's. See docs/memory.md. */
void mixedtrace_pool_allocate(const void* block, size_t size);
void mixedtrace_pool_free(const void* block);

/* Start and end a recording in a process that the runtime has attached this library to; ENOTCONN in any
 * other. `settings` is a null-ended list of variables, such as "MIXEDTRACE_OUTPUT=/tmp/app.mxt". */
int mixedtrace_start(const char* const* settings);
int mixedtrace_stop(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
