// Counts the words on standard input, and leaks a copy of each. There is no .NET here:
//
//     cc -g samples/wordcount/wordcount.c -o build/wordcount
//     mixedtrace run --native -- build/wordcount < README.md
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    struct entry* next;
    char* word;
    long count;
};

static char* to_lower_case(const char* word) {
    char* copy = strdup(word);
    for (char* c = copy; *c; c++) *c = (char)tolower((unsigned char)*c);
    return copy;
}

static void count_word(struct entry** entries, char* word) {
    while (*entries && strcmp((*entries)->word, word) != 0) entries = &(*entries)->next;
    if (*entries == NULL) {
        *entries = calloc(1, sizeof(struct entry));
        (*entries)->word = word;
    }
    // The leak: when the word was known already, nobody owns this copy of it.
    (*entries)->count++;
}

int main(void) {
    struct entry* entries = NULL;
    char word[100];
    while (scanf("%99s", word) == 1) count_word(&entries, to_lower_case(word));

    while (entries) {
        struct entry* entry = entries;
        entries = entry->next;
        if (entry->count > 1) printf("%6ld %s\n", entry->count, entry->word);
        free(entry->word);
        free(entry);
    }
    return 0;
}
