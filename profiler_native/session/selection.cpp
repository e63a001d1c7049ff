#include "profiler_native/session/selection.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include <initializer_list>

#include "shadowstack/base/proc.h"
#include "shadowstack/base/strings.h"
#include "shadowstack/clr_internals/single_file.h"

namespace mxt {
namespace {

// No tool lies deeper than this in an SDK's folder.
constexpr int deepest_sdk_tool = 6;

const char* file_name(const char* path) {
    const char* slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool ends_with(const char* text, const char* ending) {
    size_t length = strlen(text);
    return length >= strlen(ending) && strcasecmp(text + length - strlen(ending), ending) == 0;
}

bool exists(const char* path, const char* suffix = "") {
    return access(Text().add(path).add(suffix).c_str(), F_OK) == 0;
}

bool lies_in_sdk(const char* path) {
    Text folder;
    folder.add(path, static_cast<size_t>(file_name(path) - path));
    for (int depth = 0; depth < deepest_sdk_tool; depth++, folder.add("../")) {
        if (exists(folder.c_str(), "Microsoft.NETCoreSdk.BundledVersions.props")) return true;
    }
    return false;
}

// `path` is an assembly or an apphost.
Role role_of_program(const char* path) {
    // These tools of the SDK run the user's tests, scripts or analyzers, and never just help another command.
    for (const char* host : {"testhost.dll", "fsi.dll", "dotnet-format.dll"}) {
        if (strcmp(file_name(path), host) == 0) return Role::application;
    }
    if (!lies_in_sdk(path)) return Role::application;
    // Without a launcher, the sign of a tool that the user did not name is what the CLI sets for its
    // children.
    bool named = getenv("MIXEDTRACE_LAUNCHER") ? is_launchers_child() : !getenv("DOTNET_HOST_PATH");
    return named ? Role::application : Role::sdk_helper;
}

Role role_of_sdk_command(const char* command) {
    // These start no application: whoever traces one means the MSBuild that runs inside it.
    for (const char* build_command : {"build", "clean", "msbuild", "pack", "publish", "restore"}) {
        if (strcmp(command, build_command) == 0 && is_launchers_child()) return Role::application;
    }
    return Role::sdk_helper;
}

// dotnet [exec] [--host-option VALUE]... ASSEMBLY|COMMAND ...
Role role_of_dotnet_host() {
    char words[Text::capacity];
    size_t length = read_small_file("/proc/self/cmdline", words, sizeof words);
    bool skip = true;
    for (const char* word = words; word < words + length; word += strlen(word) + 1) {
        if (word + strlen(word) == words + length) return Role::unknown;  // Cut off.
        if (skip || strcmp(word, "exec") == 0) {
            skip = false;
        } else if (strncmp(word, "--", 2) == 0) {
            skip = true;
        } else if (ends_with(word, ".dll") || ends_with(word, ".exe")) {
            return exists(word) ? role_of_program(word) : Role::unknown;
        } else {
            return role_of_sdk_command(word);
        }
    }
    return length == 0 || length + 1 == sizeof words ? Role::unknown : Role::sdk_helper;
}

}  // namespace

Role role_of_this_process() {
    char executable[Text::capacity];
    if (!read_link("/proc/self/exe", executable, sizeof executable)) return Role::unknown;
    if (strcmp(file_name(executable), "dotnet") == 0) return role_of_dotnet_host();
    bool is_apphost =
        (exists(executable, ".runtimeconfig.json") && exists(executable, ".dll")) || bundle_manifest_offset();
    return is_apphost ? role_of_program(executable) : Role::unknown;
}

bool is_launchers_child() {
    const char* launcher = getenv("MIXEDTRACE_LAUNCHER");
    return launcher && atoi(launcher) == getppid();
}

bool is_bundles_command() {
    const char* command = getenv("MIXEDTRACE_COMMAND_PID");
    return command && atoi(command) == getpid();
}

const char* fallback_path() { return is_launchers_child() ? getenv("MIXEDTRACE_FALLBACK") : nullptr; }

void vacate_output(const char* output) {
    const char* fallback = getenv("MIXEDTRACE_FALLBACK");
    char target[Text::capacity];
    if (!fallback || !read_link(output, target, sizeof target) || strcmp(target, file_name(fallback)) != 0)
        return;
    // Only one process can remove the ticket, so none removes a trace that has just replaced the link.
    if (unlink(Text().add(fallback).add(".ticket").c_str()) == 0) unlink(output);
}

}  // namespace mxt
