// Starts threads that end in every way, or do not. As a program it runs the case that its argument names;
// Threads.cs also uses it as a library.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define STACK (512 << 10)
#define TOUCHED (96 << 10)

static sem_t started;

__attribute__((constructor)) static void prepare(void) { sem_init(&started, 0, 0); }

static void* stay(void* unused) {
    volatile char frame[TOUCHED];
    for (int index = 0; index < TOUCHED; index += 1024) frame[index] = 1;
    sem_post(&started);
    while (frame[0]) pause();
    return unused;
}

static void* give_back(void* value) { return value; }
static void* leave(void* value) { pthread_exit(value); }
static void* detach_self(void* unused) { return pthread_detach(pthread_self()), unused; }

static pthread_t start(void* (*work)(void*), int state, size_t size) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size);
    pthread_attr_setdetachstate(&attributes, state);
    pthread_t thread = 0;
    if (pthread_create(&thread, &attributes, work, &started) != 0) return puts("failed"), thread;
    if (work == stay) sem_wait(&started);
    return thread;
}

static void join(pthread_t thread, void* expected) {
    void* result;
    if (pthread_join(thread, &result) != 0 || result != expected) abort();
}

void leave_running(void) { start(stay, PTHREAD_CREATE_DETACHED, STACK); }
void never_join(void) { start(give_back, PTHREAD_CREATE_JOINABLE, STACK); }

void start_and_join(void) {
    join(start(give_back, PTHREAD_CREATE_JOINABLE, STACK), &started);
    join(start(leave, PTHREAD_CREATE_JOINABLE, STACK), &started);
    pthread_t cancelled = start(stay, PTHREAD_CREATE_JOINABLE, STACK);
    pthread_cancel(cancelled);
    join(cancelled, PTHREAD_CANCELED);
}

void start_detached(void) {
    start(give_back, PTHREAD_CREATE_DETACHED, STACK);
    start(detach_self, PTHREAD_CREATE_JOINABLE, STACK);
    pthread_detach(start(give_back, PTHREAD_CREATE_JOINABLE, STACK));
}

void map_pages(size_t size, int protection) {
    if (mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) puts("failed");
}

static int thread_count(void) {
    struct stat tasks;
    stat("/proc/self/task", &tasks);
    return (int)tasks.st_nlink - 2;
}

int main(int count, char** words) {
    const char* wanted = words[1];
    size_t size = count > 2 ? strtoul(words[2], NULL, 10) : 0;
    if (strcmp(wanted, "stack") == 0) start(stay, PTHREAD_CREATE_DETACHED, size);
    if (strcmp(wanted, "map") == 0) map_pages(size, PROT_READ);
    if (strcmp(wanted, "reserve") == 0) map_pages(size, PROT_NONE);
    if (strcmp(wanted, "crash") == 0) map_pages(size, PROT_READ), abort();
    if (size) return 0;

    int running = thread_count();
    for (int round = 0; round < 250; round++) {
        start_and_join();
        start_detached();
        if (strcmp(wanted, "running") == 0) leave_running(), running++;
        if (strcmp(wanted, "unjoined") == 0) never_join();
    }
    while (thread_count() > running) usleep(1000);
}
