// Allocates inside the C library, and in functions that it calls back.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char text[7001];
void* volatile kept;

void copy_text(void) { kept = strdup(text); }

void format_text(void) {
    char* formatted;
    if (asprintf(&formatted, "%s!", text) > 0) kept = formatted;
}

int compare(const void* left, const void* right) {
    static int calls;
    if (!calls++) kept = malloc(7003);
    return *(const int*)left - *(const int*)right;
}

void sort(void) {
    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof *numbers, compare);
}

void initialize(void) { kept = malloc(7004); }

void* on_thread(void* unused) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    return NULL;
}

int main(void) {
    memset(text, 'x', sizeof text - 1);
    copy_text();
    format_text();
    sort();
    pthread_t thread;
    return pthread_create(&thread, NULL, on_thread, NULL) || pthread_join(thread, NULL);
}
