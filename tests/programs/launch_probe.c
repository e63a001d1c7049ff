// Shows what a program sees of the way that it was started. The first argument picks what it does.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void* leak_block(void) { return malloc(54321); }

// Prints the number of each signal as it arrives, until SIGRTMAX, which the kernel delivers last.
static void print_signals(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    printf("%d\n", getpid());
    for (int number; (number = sigwaitinfo(&all, NULL)) != SIGRTMAX;) printf("%d\n", number);
}

static void greet_terminal(void) {
    char name[64];
    printf("foreground=%d\n", isatty(0) && isatty(1) && tcgetpgrp(0) == getpgrp());
    if (scanf("%63s", name) == 1) printf("hello %s\n", name);
    print_signals();
}

int main(int argc, char** argv) {
    setlinebuf(stdout);
    leak_block();
    const char* action = argc > 1 ? argv[1] : "";
    if (strcmp(action, "exit") == 0) return atoi(argv[2]);
    if (strcmp(action, "raise") == 0) raise(atoi(argv[2]));
    if (strcmp(action, "signals") == 0) print_signals();
    if (strcmp(action, "terminal") == 0) greet_terminal();
    return 0;
}
