// usage: threads COUNT [ALLOCATIONS]
// COUNT threads share a fixed number of allocations. Each hands its blocks on in batches, so that another
// thread frees them.
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum { kMostThreads = 256, kBatchSize = 250 };

static long thread_count;
static long batches_per_thread;
static _Atomic(void**) mailboxes[kMostThreads];

static void* allocate_at_depth(int depth, size_t size) {
    void* volatile block = depth ? allocate_at_depth(depth - 1, size) : malloc(size);
    return block;
}

static void** make_batch(void) {
    void** batch = malloc(kBatchSize * sizeof(void*));
    for (int i = 0; i < kBatchSize; i++) batch[i] = allocate_at_depth(4 + i % 8, 16 + i * 2);
    return batch;
}

static void free_batch(void** batch) {
    for (int i = 0; batch && i < kBatchSize; i++) free(batch[i]);
    free(batch);
}

static void* work(void* index) {
    // Going round all the mailboxes keeps frees crossing threads even with more threads than cores.
    for (long i = 0; i < batches_per_thread; i++) {
        free_batch(atomic_exchange(&mailboxes[((intptr_t)index + i) % thread_count], make_batch()));
    }
    return NULL;
}

int main(int argc, char** argv) {
    thread_count = argc > 1 ? atol(argv[1]) : 1;
    if (thread_count < 1 || thread_count > kMostThreads) return 2;
    batches_per_thread = (argc > 2 ? atol(argv[2]) : 8000000) / kBatchSize / thread_count;

    pthread_t threads[kMostThreads];
    for (intptr_t i = 0; i < thread_count; i++) pthread_create(&threads[i], NULL, work, (void*)i);
    for (long i = 0; i < thread_count; i++) pthread_join(threads[i], NULL);
    return 0;
}
