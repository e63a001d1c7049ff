// Preloaded. Keeps the provider name that an EventPipe session frees, and tells if it is written to later.
#include <malloc.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

void __libc_free(void* block);

static const char name[] = "Microsoft-Windows-DotNETRuntime";
static char* held;
static char first_letter;

__attribute__((destructor)) static void check(void) {
    if (held && *held != first_letter) _exit(99);
}

void free(void* block) {
    check();
    if (block && malloc_usable_size(block) >= sizeof name && strncasecmp(block, name, sizeof name) == 0) {
        first_letter = *(char*)block;
        held = block;
    } else {
        __libc_free(block);
    }
}
