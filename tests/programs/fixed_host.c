// Hosts .NET: `fixed_host HOSTFXR ROOT ASSEMBLY`. Built without PIE, as Debian's Python is, it lends its own
// stubs as the addresses of malloc and free.
#include <dlfcn.h>
#include <stdlib.h>

void* volatile addresses[2];

int main(int count, const char** words) {
    addresses[0] = (void*)malloc;
    addresses[1] = (void*)free;
    int (*start)(int, const char**, const char*, const char*, const char*) =
        dlsym(dlopen(words[1], RTLD_NOW), "hostfxr_main_startupinfo");
    return count == 4 ? start(1, words, words[0], words[2], words[3]) : 2;
}
