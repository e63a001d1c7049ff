// `sprawl BLOCKS BITS free|keep [wait]`: 32-byte blocks from 2^BITS stacks in turn.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void* list;
static int keeps;

static void descend(long path, int bits);
static void left(long path, int bits) { descend(path, bits); }
static void right(long path, int bits) { descend(path, bits); }

static void descend(long path, int bits) {
    if (bits) return path & 1 ? left(path >> 1, bits - 1) : right(path >> 1, bits - 1);
    void** block = malloc(32);
    *block = list;
    keeps ? (void)(list = block) : free(block);
}

static void* free_all(void* unused) {
    for (void* next; list; list = next) {
        next = *(void**)list;
        free(list);
    }
    return unused;
}

// With `wait`, it makes only 100 blocks before its input ends. What is kept is freed on a new thread.
int main(int count, char** words) {
    keeps = strcmp(words[3], "keep") == 0;
    for (long block = 0, blocks = atol(words[1]); block < blocks; block++) {
        if (block == 100 && count > 4) getchar();
        descend(block, atoi(words[2]));
    }
    pthread_t thread;
    pthread_create(&thread, NULL, free_all, NULL);
    pthread_join(thread, NULL);
    puts("finished");
}
