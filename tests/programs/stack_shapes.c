// Allocates below awkward native stacks. Each case has a size of its own.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

void* volatile kept;
volatile int calls;
static char other_stack[65536];

void recurse(int depth, int size) {
    if (depth) {
        recurse(depth - 1, size);
    } else {
        kept = malloc(size);
    }
    calls++;
}

void first_caller(void) { recurse(100, 7001); }
void second_caller(void) { recurse(100, 7002); }

void handler(int number) { kept = malloc(7000 + number); }

void interrupted(int number, int flags) {
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    raise(number);
}

void on_own_stack(void) { interrupted(SIGUSR1, 0); }

void on_alternate_stack(void) {
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    interrupted(SIGUSR2, SA_ONSTACK);
}

void* on_small_stack(void* result) {
    recurse(100, 7003);
    return result;
}

void coroutine(void) { recurse(3, 7004); }

// The caller's frame is found through rbp, which holds junk while this allocates.
void with_junk_frame_register(void);
__asm__(
    ".pushsection .text; .globl with_junk_frame_register; .type with_junk_frame_register, @function\n"
    "with_junk_frame_register: .cfi_startproc; push %rbp; .cfi_def_cfa %rbp, 16; movabs $0x4142434445464748, "
    "%rbp\n"
    "mov $7005, %edi; call malloc@PLT; pop %rbp; ret; .cfi_endproc\n"
    ".size with_junk_frame_register, . - with_junk_frame_register; .popsection");

int main(int count, char** arguments) {
    first_caller();
    second_caller();
    recurse(5000, 7006);

    on_own_stack();
    on_alternate_stack();

    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    pthread_create(&thread, &attributes, on_small_stack, NULL);
    pthread_join(thread, NULL);

    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    there.uc_link = &here;
    makecontext(&there, coroutine, 0);
    swapcontext(&here, &there);

    with_junk_frame_register();

    void* library = dlopen(arguments[count - 1], RTLD_NOW);
    ((void (*)(int))dlsym(library, "allocate_without_tables"))(7007);
    return dlclose(library);
}
