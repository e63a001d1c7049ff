#include <stdlib.h>

void* late_allocate(int size) {
    void* volatile block = calloc(1, (size_t)size);
    return block;
}
