#include <stdlib.h>
#include <unistd.h>

// Libraries keep pointers to free, as here, and those do not go through an import slot.
void (*puppet_release)(void*) = free;

void* puppet_allocate(int size) {
    void* volatile block = malloc((size_t)size);
    return block;
}

void puppet_free(void* block) { puppet_release(block); }

void* puppet_malloc_address(void) { return (void*)malloc; }

void puppet_close_all_from(int first) {
    for (int descriptor = first; descriptor < 1024; descriptor++) close(descriptor);
}
