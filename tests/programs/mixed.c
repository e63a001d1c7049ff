#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>

static volatile int calls;

static void inner_call(void (*callback)(void)) {
    callback();
    calls++;
}

void call_back(void (*callback)(void)) {
    inner_call(callback);
    calls++;
}

void* make_block(size_t size) {
    void* block = malloc(size);
    calls++;
    return block;
}

void drop_block(void* block) { free(block); }

static void* pump(void* unused) {
    pthread_setname_np(pthread_self(), "pump");
    make_block(70001);
    return unused;
}

void allocate_on_native_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, pump, NULL);
    pthread_join(thread, NULL);
}
