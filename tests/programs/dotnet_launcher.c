// Stands in for Tizen's dotnet-launcher. Like that, it refuses to start an app without its ID, hosts the
// runtime itself, prefers the app's precompiled image, and ends with _exit, so the runtime is never shut
// down.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

typedef int Initialize(const char* executable, const char* name, int count, const char** keys,
                       const char** values, void** host, unsigned* domain);
typedef int Execute(void* host, unsigned domain, int count, const char** arguments, const char* assembly,
                    unsigned* status);

// The device has 512 MB. The recorder finds this definition before the C library's.
int sysinfo(struct sysinfo* machine) {
    *machine = (struct sysinfo){.totalram = 512 << 10, .freeram = 256 << 10, .mem_unit = 1024};
    return 0;
}

static char* framework_assemblies(void) {
    char* list;
    size_t length;
    FILE* stream = open_memstream(&list, &length);
    glob_t found;
    if (glob(FRAMEWORK "/*.dll", 0, NULL, &found) != 0) exit(65);
    for (size_t index = 0; index < found.gl_pathc; index++) fprintf(stream, "%s:", found.gl_pathv[index]);
    fclose(stream);
    return list;
}

int main(int count, char** arguments) {
    if (count != 3 || strcmp(arguments[1], "--standalone") != 0 || !getenv("AUL_APPID")) return 64;
    char *name = strdup(strrchr(arguments[2], '/') + 1), *folder = dirname(strdup(arguments[2]));
    char *image, *libraries, *base;
    *strrchr(name, '.') = 0;
    if (asprintf(&image, "%s/.native_image/%s.ni.dll", folder, name) < 0 ||
        asprintf(&libraries, "%s:%s", folder, FRAMEWORK) < 0 || asprintf(&base, "%s/", folder) < 0) {
        return 65;
    }
    void* runtime = dlopen(FRAMEWORK "/libcoreclr.so", RTLD_LAZY);
    if (!runtime) return puts(dlerror()), 65;

    const char* keys[] = {"TRUSTED_PLATFORM_ASSEMBLIES", "NATIVE_DLL_SEARCH_DIRECTORIES",
                          "APP_CONTEXT_BASE_DIRECTORY", "System.Globalization.Invariant"};
    const char* values[] = {framework_assemblies(), libraries, base, "true"};
    Initialize* initialize = (Initialize*)dlsym(runtime, "coreclr_initialize");
    Execute* execute = (Execute*)dlsym(runtime, "coreclr_execute_assembly");
    void* host;
    unsigned domain, status;
    if (initialize(arguments[0], "dotnet-launcher", 4, keys, values, &host, &domain) < 0 ||
        execute(host, domain, 0, NULL, image, &status) < 0) {
        return 66;
    }
    _exit(status);
}
