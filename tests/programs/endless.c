// Does one thing ever anew, as a long-running service might: `files N`, `threads N` or `snapshots N`.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int mixedtrace_snapshot(const char* name) __attribute__((weak));

enum { files_at_once = 100, page = 4096 };

void* volatile kept;

static void map_new_files(int round) {
    char* pages[files_at_once];
    for (int index = 0; index < files_at_once; index++) {
        char name[256];
        snprintf(name, sizeof name, "%0120d%0120d", round, index);
        int file = memfd_create(name, 0);
        if (ftruncate(file, page) != 0) abort();
        pages[index] = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        pages[index][0] = 1;
        close(file);
    }
    mixedtrace_snapshot("");
    for (int index = 0; index < files_at_once; index++) munmap(pages[index], page);
}

static void* take_name(void* round) {
    char name[16];
    snprintf(name, sizeof name, "worker-%08d", *(int*)round);
    pthread_setname_np(pthread_self(), name);
    free(kept = malloc(1));
    return NULL;
}

static void start_named_thread(int round) {
    pthread_t thread;
    pthread_create(&thread, NULL, take_name, &round);
    pthread_join(thread, NULL);
}

// Each size class has a counter of its own, and each snapshot starts a new set of them.
static void allocate_and_take_snapshot(int round) {
    for (int bits = 0; bits < 17; bits++) free(kept = malloc((size_t)1 << bits));
    char name[256];
    snprintf(name, sizeof name, "%0200d", round);
    mixedtrace_snapshot(name);
}

int main(int count, char** arguments) {
    if (count != 3) return 2;
    void (*step)(int) = strcmp(arguments[1], "files") == 0     ? map_new_files
                        : strcmp(arguments[1], "threads") == 0 ? start_named_thread
                                                               : allocate_and_take_snapshot;
    for (int round = 0; round < atoi(arguments[2]); round++) step(round);
}
