#include "profiler_native/session/dependency_files.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>

#include "profiler_native/session/runtime_config.h"
#include "shadowstack/base/proc.h"
#include "shadowstack/clr_internals/single_file.h"

namespace mxt {
namespace {

constexpr const char* executable = "/proc/thread-self/exe";

bool ends_with(const char* text, const char* ending) {
    size_t length = strlen(text), wanted = strlen(ending);
    return length >= wanted && strcmp(text + length - wanted, ending) == 0;
}

bool read_at(int file, uint64_t offset, void* into, size_t size) {
    return pread(file, into, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

template <class T>
bool read_at(int file, uint64_t offset, T& value) {
    return read_at(file, offset, &value, sizeof value);
}

// Calls `use(file, size)` if the path leads to a regular file.
template <class Use>
void with_file(const char* path, Use use) {
    // Without O_NONBLOCK, a pipe of that name would stop the writer.
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return;
    if (struct stat status; fstat(file, &status) == 0 && S_ISREG(status.st_mode))
        use(file, static_cast<uint64_t>(status.st_size));
    close(file);
}

// The folder with its final slash. An assembly that was loaded from memory or from a bundle may have no
// folder, and gets the executable's.
Text folder_of(const Assembly& assembly) {
    char host[Text::capacity];
    const char* path = text_of(assembly.path);
    if (path[0] != '/') {
        read_link(executable, host, sizeof host);
        path = host;
    }
    // Tizen loads a precompiled copy from this subfolder, and leaves the app's other files where they were.
    const char* slash = strstr(path, "/.native_image/");
    if (!slash) slash = strrchr(path, '/');
    return Text().add(path, slash ? static_cast<size_t>(slash - path) + 1 : 0);
}

}  // namespace

DependencyFiles::DependencyFiles(Output& output, Table& properties)
    : table_(output, Table::Holds::definitions, "dependency_files path text"), properties_(properties) {}

void DependencyFiles::add_beside(const Assembly& assembly) {
    if (assembly.is_emitted) return;
    if (folders_.empty()) add_bundled();
    if (!has_config_) find_config_of(assembly);
    StringId folder = folder_of(assembly).intern();
    if (std::count(folders_.begin(), folders_.end(), folder) || !folders_.push(folder)) return;
    if (!strstr(text_of(folder), "/shared/Microsoft.")) add_folder(text_of(folder));
}

void DependencyFiles::add_folder(const char* folder) {
    DIR* listing = opendir(folder);
    if (!listing) return;
    while (const dirent* entry = readdir(listing)) {
        if (!ends_with(entry->d_name, ".deps.json")) continue;
        Text path;
        path.add(folder).add(entry->d_name);
        with_file(path.c_str(), [&](int file, uint64_t size) { add(path.c_str(), file, 0, size); });
    }
    closedir(listing);
}

// The application's own assembly is the first to be loaded that has such a file.
void DependencyFiles::find_config_of(const Assembly& assembly) {
    const char* path = text_of(assembly.path);
    if (path[0] != '/' || !(ends_with(path, ".dll") || ends_with(path, ".exe"))) return;
    with_file(Text().add(path, strlen(path) - strlen(".dll")).add(".runtimeconfig.json").c_str(),
              [&](int file, uint64_t size) { add_config(file, 0, size); });
}

void DependencyFiles::add_config(int file, uint64_t offset, uint64_t size) {
    constexpr uint64_t largest = 1 << 20;
    OwnedVector<char> text;
    if (!size || size > largest || !text.resize(static_cast<size_t>(size)) ||
        !read_at(file, offset, text.begin(), text.size()) || !text.push(0)) {
        return;
    }
    has_config_ = true;
    add_gc_settings(text.begin(), properties_);
}

void DependencyFiles::add_bundled() {
    // The manifest starts with two version numbers and a count of files. Then come the bundle's ID, after a
    // byte with its length, and the places of the dependency file and of runtimeconfig.json, which are never
    // compressed.
    constexpr uint64_t id_length_at = 12;
    int file = open(executable, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    uint64_t manifest = bundle_manifest_offset();
    struct {
        uint64_t offset, size;
    } places[2];
    if (uint8_t id_length; manifest && read_at(file, manifest + id_length_at, id_length) &&
                           read_at(file, manifest + id_length_at + 1 + id_length, places)) {
        char path[Text::capacity];
        read_link(executable, path, sizeof path);
        add(path, file, places[0].offset, places[0].size);
        add_config(file, places[1].offset, places[1].size);
    }
    close(file);
}

void DependencyFiles::add(const char* path, int file, uint64_t offset, uint64_t size) {
    OwnedVector<char> text;
    if (!size || size > bytes_left_ || !text.resize(static_cast<size_t>(size)) ||
        !read_at(file, offset, text.begin(), text.size())) {
        return;
    }
    bytes_left_ -= size;
    // A zero would end the string early, and so change the numbers of all later ones.
    if (!memchr(text.begin(), 0, text.size()))
        table_.add(intern_string(path), intern_string(text.begin(), text.size()));
}

bool has_pdb_beside(const Assembly& assembly) {
    const char* name = text_of(assembly.pdb_path);
    while (const char* separator = strpbrk(name, "/\\")) name = separator + 1;
    return name[0] && access(folder_of(assembly).add(name).c_str(), F_OK) == 0;
}

}  // namespace mxt
