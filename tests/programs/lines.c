// Each "@name" comment marks a line that tests/test_lines.py looks for.
#include <stdlib.h>

static void* volatile last;

static inline __attribute__((always_inline)) void inner(size_t size) {
    last = malloc(size);  // @inner
}

static inline __attribute__((always_inline)) void middle(size_t size) {
    last = NULL;
    inner(size);  // @middle
}

void* leak(int size) {
    last = NULL;
    middle((size_t)size);  // @leak
    return last;
}

int main(void) {
    leak(300000);  // @main
    return last == NULL;
}
