// Allocates known amounts in patterns that trip up samplers.
#include <pthread.h>
#include <stdlib.h>

static void* volatile sink;

void tiny(void) { free(sink = malloc(8)); }
void huge(void) { free(sink = malloc(4 << 20)); }
void near_interval(void) { free(sink = malloc(128 << 10)); }
// A pair adds up to a divisor of the interval, so a fixed step would always land in the same one.
void small_of_pair(void) { free(sink = malloc(1024)); }
void large_of_pair(void) { free(sink = malloc(7168)); }
void kept(void) { sink = malloc(200); }

void* grown(void* block, size_t size) { return sink = realloc(block, size); }

// Each thread allocates much less than the interval in all its life.
void* brief_thread(void* unused) {
    void* volatile block = malloc(10000);
    free(block);
    return unused;
}

int main(void) {
    for (int i = 0; i < 10000000; i++) tiny();
    for (int i = 0; i < 100; i++) huge();
    for (int i = 0; i < 2000; i++) near_interval();
    for (int i = 0; i < 100000; i++) small_of_pair(), large_of_pair();
    for (int i = 0; i < 250000; i++) kept();
    for (int i = 0; i < 20000; i++) free(grown(grown(NULL, 1000), 9000));
    for (int i = 0; i < 3000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief_thread, NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
