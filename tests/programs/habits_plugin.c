// Built with -DNAME= and -DSIZE=, so that two builds have the same layout and different names.
#include <pthread.h>
#include <stdlib.h>

static void* volatile held;
static void* volatile sink;

void NAME(void) { sink = malloc(SIZE); }
void use_plugin(void) { NAME(); }

static void* allocate_aligned(void* unused) { return aligned_alloc(64, 640); }

// It waits for another thread while the loader's lock is held.
__attribute__((constructor)) static void construct(void) {
    pthread_t thread;
    void* block;
    pthread_create(&thread, NULL, allocate_aligned, NULL);
    pthread_join(thread, &block);
    free(block);
    held = malloc(5000);
}

__attribute__((destructor)) static void destruct(void) { free(held); }
