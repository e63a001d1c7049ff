// The musl runtime needs a C++ library, and the only one at hand is the system's, which was built for glibc.
// This supplies what that library and libgcc_s import, and musl lacks.
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

char __libc_single_threaded = 0;

// All zeros is a processor without optional features.
uint32_t __cpu_model[4];
int __cpu_indicator_init(void) { return 0; }

uint32_t arc4random(void) {
    uint32_t number = 0;
    getrandom(&number, sizeof number, 0);
    return number;
}

size_t __strftime_l(char* text, size_t room, const char* format, const struct tm* time, locale_t locale) {
    return strftime_l(text, room, format, time, locale);
}

unsigned long __isoc23_strtoul(const char* text, char** end, int base) { return strtoul(text, end, base); }

// The runtime learns that a thread has ended from the destructor of a thread_local object.
typedef struct Destructor {
    void (*function)(void*);
    void* object;
    struct Destructor* earlier;
} Destructor;

static pthread_key_t newest_destructor;

static void run_destructors(void* newest) {
    for (Destructor *each = newest, *next; each; each = next) {
        next = each->earlier;
        each->function(each->object);
        free(each);
    }
}

__attribute__((constructor)) static void make_key(void) {
    pthread_key_create(&newest_destructor, run_destructors);
}

int __cxa_thread_atexit_impl(void (*function)(void*), void* object, void* library) {
    Destructor* added = malloc(sizeof *added);
    if (!added) return -1;
    *added = (Destructor){function, object, pthread_getspecific(newest_destructor)};
    return pthread_setspecific(newest_destructor, added);
}

// libgcc_s calls _dl_find_object to throw an exception, and reads only the last of these fields.
typedef struct {
    uint64_t flags;
    void *map_start, *map_end, *link_map;
    uintptr_t eh_frame_header;
} FoundObject;

typedef struct {
    uintptr_t code;
    FoundObject* result;
} Search;

static const ElfW(Phdr) * segment_of(const struct dl_phdr_info* module, uint32_t type, uint32_t flags) {
    for (int index = 0; index < module->dlpi_phnum; index++) {
        const ElfW(Phdr)* segment = &module->dlpi_phdr[index];
        if (segment->p_type == type && (segment->p_flags & flags) == flags) return segment;
    }
    return NULL;
}

static int search_module(struct dl_phdr_info* module, size_t size, void* argument) {
    Search* search = argument;
    const ElfW(Phdr)* code = segment_of(module, PT_LOAD, PF_X);
    const ElfW(Phdr)* header = segment_of(module, PT_GNU_EH_FRAME, 0);
    if (!code || !header || search->code - module->dlpi_addr - code->p_vaddr >= code->p_memsz) return 0;
    search->result->eh_frame_header = module->dlpi_addr + header->p_vaddr;
    return 1;
}

int _dl_find_object(void* code, FoundObject* result) {
    return dl_iterate_phdr(search_module, &(Search){(uintptr_t)code, result}) == 1 ? 0 : -1;
}
