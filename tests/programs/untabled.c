// Built without unwind tables.
#include <stdlib.h>

void* volatile kept_without_tables;

void allocate_without_tables(int size) { kept_without_tables = malloc(size); }
