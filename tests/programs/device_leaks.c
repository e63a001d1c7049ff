// Known native leaks, for traces made on other CPUs and C libraries.
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

void* volatile kept;

void leak_blocks(int count, size_t size) {
    while (count--) kept = malloc(size);
}

// Its callers can only be found through the frame pointer.
void leak_below_alloca(int bytes) {
    kept = alloca(bytes);
    leak_blocks(3, 1001);
}

void leak_resized(void) { kept = realloc(calloc(10, 10), 70003); }

// The total passes 32 bits.
void churn(void) {
    for (int round = 0; round < 5000; round++) free(kept = malloc(1000003));
}

void leak_mapping(void) {
    kept = mmap(0, 3 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void* worker(void* unused) {
    leak_blocks(1000, 17);
    return unused;
}

int main(int count, char** arguments) {
    leak_blocks(7, 4099);
    leak_below_alloca(count * 40);
    leak_resized();
    churn();
    leak_mapping();
    pthread_t threads[4];
    for (int index = 0; index < 4; index++) pthread_create(&threads[index], 0, worker, 0);
    for (int index = 0; index < 4; index++) pthread_join(threads[index], 0);
    puts(arguments[count - 1]);
    return 3;
}
