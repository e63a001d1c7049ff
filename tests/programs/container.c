// Fills its cgroup in the way that its first argument names. The second is a folder, or a number of MiB.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB (1 << 20)

int mixedtrace_snapshot(const char* name) __attribute__((weak));

static char chunk[MIB];
static void* volatile kept;

int main(int count, char** words) {
    const char *wanted = words[1], *cure = words[count - 1];
    mixedtrace_snapshot("before");
    if (strcmp(wanted, "hoard") == 0) {
        for (int left = atoi(words[2]); left; left--) memset(kept = malloc(MIB), 1, MIB);
        return mixedtrace_snapshot("done") < 0;
    }
    if (strcmp(wanted, "kill") == 0) raise(SIGKILL);
    if (chdir(words[2]) != 0) return 1;
    int file = open("log", O_WRONLY | O_CREAT, 0600);
    for (int written = 0; written < 120; written++) {
        if (write(file, chunk, MIB) != MIB) return 1;
    }
    if (strcmp(cure, "advise") == 0 && fdatasync(file) == 0) posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    close(file);
    if (strcmp(cure, "delete") == 0) unlink("log");
    mixedtrace_snapshot("done");
    unlink("log");
}
