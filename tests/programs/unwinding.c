#include <stdlib.h>

void* volatile kept;
volatile int calls;

void call_through(void (*callback)(void)) {
    callback();
    calls++;
}

void allocate_block(int size) { kept = malloc(size); }
