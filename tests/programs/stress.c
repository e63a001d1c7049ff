#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int fork_and_wait(int status) {
    pid_t child = fork();
    if (child == 0) {
        free(malloc(100));
        _exit(status);
    }
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR) abort();
    }
    return WEXITSTATUS(status);
}

static void* call(void* callback) {
    ((void (*)(void))callback)();
    return NULL;
}

void call_on_small_thread(void* callback) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    if (pthread_create(&thread, &attributes, call, callback)) abort();
    pthread_join(thread, NULL);
}
