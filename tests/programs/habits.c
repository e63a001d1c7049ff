// Things that programs do and tracers trip over. The argument picks one; its output must not depend on
// tracing.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static char** arguments;
static void* volatile sink;
static atomic_int stopping;

void planted(size_t size) { sink = malloc(size); }

static void churn_once(void) {
    void* blocks[16];
    for (int index = 0; index < 16; index++) blocks[index] = malloc(16 << index % 8);
    for (int index = 0; index < 16; index++) free(realloc(blocks[index], 100));
}

static void* churn(void* unused) {
    while (!stopping) churn_once();
    return unused;
}

static pthread_t start(void* (*body)(void*), size_t stack_size) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    if (pthread_attr_setstacksize(&attributes, stack_size) ||
        pthread_create(&thread, &attributes, body, NULL))
        abort();
    return thread;
}

static int status_of(pid_t child) {
    int status;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR) abort();
    }
    return status;
}

static pthread_key_t key;

// It asks for every round of destructors that there is.
static void at_thread_exit(void* block) {
    free(block);
    pthread_setspecific(key, malloc(24));
    planted(1);
}

static void* brief_thread(void* unused) {
    pthread_setspecific(key, malloc(24));
    planted(6);
    return unused;
}

static pthread_barrier_t started;

static void* lasting_thread(void* unused) {
    churn_once();
    pthread_barrier_wait(&started);
    for (;;) pause();
    return unused;
}

// One at a time and then thirty, beside seven that stay.
void threads(void) {
    pthread_key_create(&key, at_thread_exit);
    pthread_barrier_init(&started, NULL, 2);
    for (int index = 0; index < 7; index++) start(lasting_thread, 128 << 10), pthread_barrier_wait(&started);
    for (int count = 0; count < 1500; count++) pthread_join(start(brief_thread, 128 << 10), NULL);
    for (int round = 0; round < 50; round++) {
        pthread_t batch[30];
        for (int index = 0; index < 30; index++) batch[index] = start(brief_thread, 128 << 10);
        for (int index = 0; index < 30; index++) pthread_join(batch[index], NULL);
    }
}

// Leaves less than half of the smallest stack there is.
static void* cramped_thread(void* unused) {
    volatile char ballast[6000];
    ballast[0] = 0;
    planted(1000 + ballast[0]);
    return unused;
}

void small_stack(void) { pthread_join(start(cramped_thread, PTHREAD_STACK_MIN), NULL); }

static void allocate_in_handler(int number) { planted(10); }

void handlers(void) {
    stack_t stack = {.ss_sp = malloc(32 << 10), .ss_size = 32 << 10};
    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = allocate_in_handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = allocate_in_handler, .sa_flags = SA_ONSTACK}, NULL);
    for (int round = 0; round < 100; round++) raise(round % 2 ? SIGUSR1 : SIGUSR2);
}

static atomic_int interruptions;
static void interrupt(int number) {
    free(malloc(200));
    interruptions++;
}

// glibc serves the two sizes from separate lists of the thread's own, so this is safe when untraced.
void interrupted(void) {
    free(malloc(200));
    free(malloc(40));
    signal(SIGALRM, interrupt);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (interruptions < 500) free(malloc(40));
    signal(SIGALRM, SIG_IGN);
    planted(1000);
}

// A thread of the tracer's that did not block the signal would take it, and the process would die.
void awaited_signal(void) {
    sigset_t set;
    int number;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    sigwait(&set, &number);
    planted(1000);
}

void children(void) {
    pthread_t busy[] = {start(churn, 1 << 20), start(churn, 1 << 20)};
    for (int round = 0; round < 60; round++) {
        pid_t child = round % 2 ? fork() : vfork();
        if (child == 0) {
            if (round % 2) planted(7777), churn_once();
            if (round % 3 == 0) execl("/bin/true", "true", NULL);
            if (round % 2) exit(round);
            _exit(round);
        }
        printf("%d ", status_of(child));
        fflush(stdout);
    }
    stopping = 1;
    for (int index = 0; index < 2; index++) pthread_join(busy[index], NULL);
    planted(1000);
}

void descriptors(void) {
    printf("first free: %d\n", dup(0));
    fflush(stdout);
    for (int descriptor = 0; descriptor < 1024; descriptor++) close(descriptor);
    for (int descriptor = 0; descriptor < 64; descriptor++) open("own-file", O_WRONLY | O_CREAT, 0600);
    if (chdir("/") != 0) abort();
    planted(1000);
}

void errors(void) {
    volatile size_t huge = SIZE_MAX / 2;
    void* aligned;
    dlopen("/no/such/library.so", RTLD_NOW);
    errno = EDOM;
    for (int count = 0; count < 100000; count++) sink = malloc(count % 100);
    free(aligned_alloc(64, 64));
    free(memalign(64, 64));
    free(valloc(1));
    free(reallocarray(calloc(1, 1), 10, 10));
    if (posix_memalign(&aligned, 64, 64) == 0) free(aligned);
    pthread_setname_np(pthread_self(), "renamed");
    planted(1000);
    printf("%d ", errno);
    printf("%s\n", dlerror());
    printf("%d\n", posix_memalign(&aligned, 3, 1));
    printf("%p ", malloc(huge));
    printf("%p ", calloc(huge, 4));
    printf("%p ", realloc(sink, huge));
    printf("%p ", reallocarray(sink, huge, 4));
    printf("%d\n", errno);
}

static atomic_int survived;

// No allocation is a cancellation point, not even a thread's first.
static void* cancelled_thread(void* unused) {
    pthread_cancel(pthread_self());
    planted(10);
    churn_once();
    survived++;
    pthread_testcancel();
    return unused;
}

void cancellation(void) {
    for (int round = 0; round < 100; round++) pthread_join(start(cancelled_thread, 1 << 20), NULL);
    printf("%d\n", survived);
}

static pthread_t main_thread;
static void say_goodbye(void) { puts("goodbye"); }

static void* outlive_main_thread(void* unused) {
    pthread_join(main_thread, NULL);
    planted(1000);
    puts("still buffered");
    return unused;
}

void main_thread_exits(void) {
    atexit(say_goodbye);
    main_thread = pthread_self();
    start(outlive_main_thread, 1 << 20);
    pthread_exit(NULL);
}

void exits_quickly(void) {
    planted(1000);
    quick_exit(3);
}

void exits_at_once(void) {
    planted(1000);
    _exit(4);
}

void exits_in_handler(void) {
    planted(1000);
    signal(SIGALRM, _exit);
    ualarm(20000, 0);
    churn(NULL);
}

void exits_while_busy(void) {
    for (int index = 0; index < 4; index++) start(churn, 1 << 20);
    planted(1000);
}

void executes(void) {
    char* environment[] = {"WORD=given", NULL};
    planted(400);
    printf("%d ", execlp("no-such-program", "no-such-program", NULL));
    printf("%d\n", errno);
    fflush(stdout);
    planted(600);
    execle("/bin/sh", "sh", "-c", "echo $WORD $0", "argument", NULL, environment);
}

void daemonises(void) {
    planted(1000);
    if (daemon(0, 1) != 0) abort();
    churn_once();
    puts("in the background");
}

void forks_and_leaves(void) {
    int ends[2];
    char byte;
    planted(1000);
    if (pipe(ends) != 0 || fork() != 0) return;
    close(ends[1]);
    if (read(ends[0], &byte, 1) == 0) puts("orphaned");
}

// This does nothing, but is refused to a process with several threads, like a new user namespace.
void unshares(void) {
    planted(1000);
    printf("%d\n", unshare(CLONE_THREAD));
}

static void* load_and_unload(void* unused) {
    for (int round = 0; round < 150; round++) {
        void* library = dlopen(arguments[2 + round % 2], RTLD_NOW);
        ((void (*)(void))dlsym(library, "use_plugin"))();
        dlclose(library);
    }
    return unused;
}

void libraries(void) {
    pthread_t threads[] = {start(load_and_unload, 1 << 20), start(load_and_unload, 1 << 20),
                           start(churn, 1 << 20)};
    for (int index = 0; index < 3; index++) {
        stopping = index == 2;
        pthread_join(threads[index], NULL);
    }
    planted(1000);
}

void plugin(void) {
    void* library = dlopen(arguments[2], RTLD_NOW);
    ((void (*)(void))dlsym(library, "use_plugin"))();
}

int main(int count, char** words) {
    arguments = words;
    ((void (*)(void))dlsym(RTLD_DEFAULT, words[1]))();
}
