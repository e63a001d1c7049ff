// A program with an allocator linked in, which comes before any preloaded one.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Alignas(16) char arena[8 << 20];
static atomic_size_t used;

void* malloc(size_t size) { return arena + atomic_fetch_add(&used, (size + 16) & ~15ul); }
void* calloc(size_t count, size_t size) { return malloc(count * size); }
void* realloc(void* old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }
void free(void* block) {
    if (block && (size_t)((char*)block - arena) >= sizeof arena) abort();
}

int main(void) {
    char* text = reallocarray(strdup("own"), 10, 10);
    puts(text);
    free(text);
}
