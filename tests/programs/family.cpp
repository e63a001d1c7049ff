// Every allocation function once, each from a function of its own and with a size of its own.
#include <malloc.h>
#include <pthread.h>

#include <cstdlib>
#include <new>

void* volatile sink;

struct alignas(256) Wide {
    char bytes[1280];
};

extern "C" {
void use_malloc() { sink = malloc(1001); }
void use_calloc() { sink = calloc(2, 501); }
void use_realloc() { sink = realloc(realloc(nullptr, 10), 100003); }
void use_reallocarray() { sink = reallocarray(nullptr, 4, 251); }
void use_aligned_alloc() { sink = aligned_alloc(64, 1024); }
void use_memalign() { sink = memalign(64, 1006); }
void use_valloc() { sink = valloc(1007); }
void use_new() { sink = operator new(1009); }
void use_new_array() { sink = new char[1010]; }
void use_new_nothrow() { sink = new (std::nothrow) char[1011]; }
void use_new_aligned() { sink = new Wide; }

void use_posix_memalign() {
    void* block;
    if (posix_memalign(&block, 64, 1008) == 0) sink = block;
}

void fail_realloc() {
    void* block = malloc(1012);
    volatile size_t too_much = ~size_t{0} / 2;
    sink = realloc(block, too_much);
}

void use_delete() {
    sink = new Wide;
    delete static_cast<Wide*>(sink);
    sink = new char[50];
    delete[] static_cast<char*>(sink);
}

void churn() {
    for (int i = 0; i < 500; i++) free(sink = malloc(100));
}

void overlap() {
    void* first = malloc(200);
    void* second = malloc(300);
    free(first);
    free(second);
}

// Far shorter than the time between two writes of the trace.
void spike() {
    static void* blocks[5000];
    for (void*& block : blocks) block = malloc(4000);
    for (void* block : blocks) free(block);
}

void hand_over() {
    static void* blocks[300];
    for (void*& block : blocks) block = malloc(77);
    pthread_t thread;
    auto free_most = [](void*) -> void* {
        for (int i = 0; i < 200; i++) free(blocks[i]);
        return nullptr;
    };
    pthread_create(&thread, nullptr, free_most, nullptr);
    pthread_join(thread, nullptr);
}
}

int main() {
    void (*const uses[])() = {use_malloc,
                              use_calloc,
                              use_realloc,
                              use_reallocarray,
                              use_aligned_alloc,
                              use_memalign,
                              use_valloc,
                              use_new,
                              use_new_array,
                              use_new_nothrow,
                              use_new_aligned,
                              use_posix_memalign,
                              fail_realloc,
                              use_delete,
                              churn,
                              overlap,
                              spike,
                              hand_over};
    for (auto* use : uses) use();
}
