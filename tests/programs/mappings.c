// Maps memory in known amounts. As a program it runs the case that its argument names; Resident.cs also
// uses it as a library.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIB (1L << 20)
#define USABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

int mixedtrace_snapshot(const char* name) __attribute__((weak));
void mixedtrace_pool_allocate(const void* block, size_t size) __attribute__((weak));
void mixedtrace_pool_free(const void* block) __attribute__((weak));

// Huge pages would make more resident than is touched.
__attribute__((constructor)) static void use_small_pages(void) { prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L); }

char* map_anonymous(long size, long touched) {
    return memset(mmap(NULL, size, USABLE, ANONYMOUS, -1, 0), 1, touched);
}

void map_file(const char* path, long size) {
    int file = open(path, O_RDONLY);
    volatile char* pages = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    close(file);
    for (long at = 0; at < size; at += 4096) (void)pages[at];
}

void malloc_blocks(long count, long size, long touched) {
    while (count--) memset(malloc(size), 1, touched);
}

static sem_t deep;

static void* use_stack(void* size) {
    memset(__builtin_alloca((long)size), 1, (long)size);
    sem_post(&deep);
    for (;;) pause();
}

void fill_stacks(int threads, long size) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * size);
    sem_init(&deep, 0, 0);
    for (pthread_t thread; threads--;) {
        pthread_create(&thread, &attributes, use_stack, (void*)size);
        while (sem_wait(&deep) != 0) continue;
    }
}

static void* run_callback(void* callback) {
    ((void (*)(void))callback)();
    return NULL;
}

void call_on_new_thread(void* callback) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_callback, callback);
    pthread_join(thread, NULL);
}

static char* grow(char* pages, long from, long to) { return mremap(pages, from, to, MREMAP_MAYMOVE); }
static char* reserve(long size) { return mmap(NULL, size, PROT_NONE, ANONYMOUS, -1, 0); }
static void commit(char* pages, long size) { mprotect(pages, size, USABLE); }
static void overlay(char* pages, long size) { mmap(pages, size, USABLE, ANONYMOUS | MAP_FIXED, -1, 0); }
static void decommit(char* pages, long size) { mmap(pages, size, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0); }
static char* map_briefly(long size) { return mmap(NULL, size, USABLE, ANONYMOUS, -1, 0); }

static void ranges(void) {
    munmap(map_briefly(200 * MIB), 200 * MIB);

    char* pool = map_anonymous(16 * MIB, 16 * MIB);
    munmap(pool, MIB);
    munmap(pool + 4 * MIB, 2 * MIB);
    overlay(pool + 8 * MIB, 3 * MIB);
    munmap(pool + 1, MIB);  // Fails.

    char* grown = grow(map_anonymous(MIB, MIB), MIB, 20 * MIB);
    grow(grown + 1, 20 * MIB, 40 * MIB);  // Fails.

    char* reserved = reserve(1024 * MIB);
    commit(reserved + 10 * MIB, 7 * MIB);
    memset(reserved + 10 * MIB, 1, 7 * MIB);
    decommit(reserved + 15 * MIB, 100 * MIB);

    malloc_blocks(1, 50 * MIB, MIB);
}

// Prints how many bytes `map_anonymous` and `overlay` have left, going by a page-by-page model.
static void shuffle(void) {
    enum { pages = 3000, by_none = 0, by_first, by_overlay };
    static char owner[pages], hidden[pages];
    long page = getpagesize(), kept[3] = {0};
    char* area = map_anonymous(pages * page, 0);
    memset(owner, by_first, pages);
    srand(1);
    for (int step = 0; step < 1500; step++) {
        int count = 1 + rand() % 6, first = rand() % (pages - count), action = rand() % 4;
        char* start = area + first * page;
        if (action == 0) overlay(start, count * page);
        if (action == 1) decommit(start, count * page);
        if (action < 2) memset(owner + first, action ? by_none : by_overlay, count);
        if (action >= 2) mprotect(start, count * page, action == 2 ? PROT_NONE : PROT_READ);
        memset(hidden + first, action == 2, count);
    }
    for (int index = 0; index < pages; index++) kept[(int)owner[index]] += hidden[index] ? 0 : page;
    printf("%ld %ld\n", kept[by_first], kept[by_overlay]);
}

static void* map_and_unmap(void* unused) {
    for (int round = 0; round < 3000; round++) munmap(grow(map_briefly(8192), 8192, 65536), 65536);
    return map_anonymous(MIB, 0);
}

static void race(void) {
    pthread_t threads[4];
    for (int index = 0; index < 4; index++) pthread_create(&threads[index], NULL, map_and_unmap, NULL);
    for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
}

static void carve(char* chunk, int blocks) {
    for (int index = 0; index < blocks; index++) mixedtrace_pool_allocate(chunk + index * 1000, 1000);
    for (int index = 0; index < blocks; index += 2) mixedtrace_pool_free(chunk + index * 1000);
}

static void pool_on_mmap(void) { carve(map_anonymous(8 * MIB, 8 * MIB), 4000); }
static void pool_on_malloc(void) { carve(malloc(100000), 100); }

static void* load(const char* name) {
    void* library = dlopen(name, RTLD_NOW);
    if (!library) exit(puts(dlerror()));
    return library;
}

static void load_plugin(const char* name) { load(name); }
static void load_again(const char* name) { dlclose(load(name)); }

static void* keep_growing(void* start) {
    for (char* page = start; page < (char*)start + 100 * MIB; page += 4096) {
        mprotect(page, 4096, USABLE);
        *page = 1;
    }
    return NULL;
}

// One large mapping grows all the time that the recorder reads the list, as a leaking heap does.
static void growing(void) {
    char* start = mmap(NULL, 300 * MIB, PROT_NONE, ANONYMOUS, -1, 0);
    mprotect(start, 100 * MIB, USABLE);
    memset(start, 1, 100 * MIB);
    pthread_t thread;
    pthread_create(&thread, NULL, keep_growing, start + 100 * MIB);
    for (int round = 0; round < 3; round++) mixedtrace_snapshot(NULL);
    pthread_join(thread, NULL);
}

int main(int count, char** arguments) {
    const char* name = arguments[1];
    if (!strcmp(name, "ranges")) ranges();
    if (!strcmp(name, "shuffle")) shuffle();
    if (!strcmp(name, "race")) race();
    if (!strcmp(name, "growing")) growing();
    if (!strcmp(name, "pools")) pool_on_mmap(), pool_on_malloc();
    if (!strcmp(name, "raw"))
        memset((void*)syscall(SYS_mmap, NULL, 30 * MIB, USABLE, ANONYMOUS, -1, 0L), 1, 30 * MIB);
    if (!strcmp(name, "blocks")) malloc_blocks(40000, 1024, 1024), map_anonymous(10 * MIB, 10 * MIB);
    if (!strcmp(name, "neighbours")) {
        for (int round = 0; round < 10; round++)
            map_anonymous(3 * MIB, MIB), malloc_blocks(1, 5 * MIB, 2 * MIB);
    }
    if (!strcmp(name, "many")) {
        for (int round = 0; round < 2000; round++) mprotect(map_anonymous(8192, 8192), 4096, PROT_READ);
        for (int round = 0; round < 10; round++) mixedtrace_snapshot(NULL);
    }
    if (!strcmp(name, "library")) {
        void* library = load("libmappings_plugin.so");
        dlclose(library);
        mixedtrace_snapshot("unloaded");
        load_plugin("libmappings_plugin.so");
        load_again("libmappings_plugin.so");
    }
    return 0;
}
