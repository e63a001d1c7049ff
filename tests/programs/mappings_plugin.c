// A library with 8 MiB of zeroed data, of which it touches 3.
#include <string.h>

char table[8 << 20];

__attribute__((constructor)) static void fill(void) { memset(table, 1, 3 << 20); }
