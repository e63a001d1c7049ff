// 512 caches of one size, each under a stack of its own. Each line of input is a command for all of them:
// "replace N" replaces the N oldest entries, and "churn N" allocates N blocks and frees each at once.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { levels = 9, entries = 500, entry_size = 200 };

static void* volatile caches[1 << levels][entries];
static void* volatile sink;
static int replaced;
static int count;
static int keeps;

void update_cache(int cache) {
    for (int i = replaced; i < replaced + count; i++) {
        void* volatile* slot = keeps ? &caches[cache][i % entries] : &sink;
        free(*slot);
        *slot = malloc(entry_size);
    }
    free(sink);
    sink = NULL;
}

void descend(int level, int cache);
void left(int level, int cache) { descend(level + 1, cache * 2); }
void right(int level, int cache) { descend(level + 1, cache * 2 + 1); }

void descend(int level, int cache) {
    if (level == levels) {
        update_cache(cache);
    } else {
        left(level, cache);
        right(level, cache);
    }
}

int main(void) {
    char command[16];
    while (scanf("%15s %d", command, &count) == 2) {
        keeps = strcmp(command, "replace") == 0;
        descend(0, 0);
        if (keeps) replaced += count;
        puts("done");
        fflush(stdout);
    }
    return 0;
}
