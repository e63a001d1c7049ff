// Runs the program in this file's path plus ".emulated" under EMULATOR, a list of strings, as a kernel that
// knows its format would. The preloaded library is for that program, and not for the emulator.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char** arguments) {
    char *words[64] = {EMULATOR}, **end = words, *preload;
    while (*end) end++;
    if (asprintf(&preload, "LD_PRELOAD=%s", getenv("LD_PRELOAD")) < 0) return 127;
    unsetenv("LD_PRELOAD");
    *end++ = "-E";
    *end++ = preload;
    if (asprintf(end++, "%s.emulated", arguments[0]) < 0) return 127;
    for (int index = 1; index < count; index++) *end++ = arguments[index];
    execvp(words[0], words);
    return 127;
}
