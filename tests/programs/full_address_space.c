// Takes the whole address space, goes on allocating from what malloc already has, and gives the space back.
// With an argument, it runs out of memory and crashes instead.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { blocks = 400 };

void* volatile kept;
static struct {
    void* start;
    size_t size;
} taken[4096];

void keep_before(void) { kept = malloc(7001); }
void keep_after(void) { kept = malloc(7002); }

int keep_while_full(void) {
    int count = 0;
    while (count < blocks && (kept = malloc(20))) count++;
    return count;
}

void ask_for_more(void) {
    if (!(kept = malloc(1000000))) abort();
}

int main(int argc, char** argv) {
    free(kept = malloc(50000));
    keep_before();
    int pieces = 0;
    for (size_t size = (size_t)1 << 30; size >= 4096 && pieces < 4096;) {
        void* start = mmap(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED) {
            size /= 2;
        } else {
            taken[pieces].start = start, taken[pieces++].size = size;
        }
    }
    int count = keep_while_full();
    if (argc > 1) ask_for_more();
    usleep(600000);  // The recorder writes a moment or two meanwhile.
    while (pieces--) munmap(taken[pieces].start, taken[pieces].size);
    keep_after();
    printf("%d\n", count);
}
