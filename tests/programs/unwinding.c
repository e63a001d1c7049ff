#include <pthread.h>
#include <stdlib.h>

void* volatile kept;
volatile int calls;

void call_through(void (*callback)(void)) {
    callback();
    calls++;
}

void* native_thread(void* callback) {
    call_through((void (*)(void))callback);
    return NULL;
}

void call_on_new_thread(void (*callback)(void)) {
    pthread_t thread;
    pthread_create(&thread, NULL, native_thread, (void*)callback);
    pthread_join(thread, NULL);
}

void allocate_block(int size) { kept = malloc(size); }

void allocate_in_catch(void) { kept = malloc(7002); }
