// `dotnet` for the runtime in the folder ROOT. A runtime package has every part of .NET but this program.
#include <dlfcn.h>
#include <stdio.h>

typedef int Main(int count, const char** words, const char* host, const char* root, const char* own_app);

int main(int count, const char** words) {
    void* hostfxr = dlopen(ROOT "/libhostfxr.so", RTLD_LAZY);
    Main* start = hostfxr ? (Main*)dlsym(hostfxr, "hostfxr_main_startupinfo") : NULL;
    if (!start) {
        fprintf(stderr, "dotnet: %s\n", dlerror());
        return 127;
    }
    // A host that has no app of its own takes one from its arguments.
    return start(count, words, words[0], ROOT, ROOT "/dotnet.dll");
}
