#include "profiler_native/capture/interposer/imports.h"

#include <dlfcn.h>

#include <algorithm>
#include <iterator>

#include "profiler_native/capture/interposer/next_allocator.h"
#include "profiler_native/model/losses.h"
#include "shadowstack/base/elf_image.h"
#include "shadowstack/clr_internals/runtime_library.h"

// The loader's locks come before any of the tracer's here, as a library's constructor can get here too.

namespace mxt {
namespace {

// Frees come first, so that no block is counted whose free could be missed.
constexpr const char* releasing_functions[] = {"free",    "free_sized",   "free_aligned_sized",
                                               "dlclose", "pthread_join", "pthread_detach"};
constexpr const char* other_functions[] = {
    "malloc",        "calloc", "realloc", "reallocarray", "memalign",           "posix_memalign",
    "aligned_alloc", "valloc", "pvalloc", "prctl",        "pthread_setname_np", "pthread_create"};

enum class Pass { redirect_releases, redirect_all, restore };

struct Redirection {
    StringId name;
    uintptr_t original;
    uintptr_t ours;
    bool is_global = true;  // So the loader would bind every library's slot to `original`.
};

enum class RedirectionId : uint32_t {};
Interner<RedirectionId, Redirection, Use::essential> redirections;
TrieRoot redirection_root;
std::atomic<bool> is_redirecting{false};
std::atomic<uint32_t> loads_seen{0};

template <size_t count>
bool is_among(const char* name, const char* const (&names)[count]) {
    return std::any_of(names, names + count, [=](const char* known) { return strcmp(name, known) == 0; });
}

bool is_operator(const char* name, const char* single, const char* array) {
    return strncmp(name, single, strlen(single)) == 0 || strncmp(name, array, strlen(array)) == 0;
}

bool is_wanted(const char* name, Pass pass) {
    if (is_among(name, releasing_functions) || is_operator(name, "_ZdlPv", "_ZdaPv")) return true;
    return pass != Pass::redirect_releases &&
           (is_among(name, other_functions) || is_operator(name, "_Znw", "_Zna"));
}

template <class Visit>
void iterate(Visit visit) {
    dl_iterate_phdr(
        [](dl_phdr_info* info, size_t, void* data) -> int { return (*static_cast<Visit*>(data))(*info); },
        &visit);
}

uint32_t loads_so_far() {
    uint32_t loads = 0;
    iterate([&](const dl_phdr_info& info) { return loads = static_cast<uint32_t>(info.dlpi_adds), true; });
    return loads;
}

void* program() { return dlopen(nullptr, RTLD_LAZY); }

// The library's own dlclose would take this for an unload.
void unpin(void* library) { reinterpret_cast<int (*)(void*)>(dlsym(program(), "dlclose"))(library); }

// Calls `visit(image, handle)` for the other ELF files in load order, until it returns true. The loader
// lists a file before it has relocated it. Opening it again waits for that, and keeps it from being unloaded.
template <class Visit>
void for_each_image(Visit visit) {
    OwnedVector<char> paths;
    iterate([&](const dl_phdr_info& info) {
        const char* path = paths.empty() || !info.dlpi_name ? "" : info.dlpi_name;
        return !paths.append(path, strlen(path) + 1);
    });
    bool is_done = false;
    for (const char* path = paths.begin(); path != paths.end() && !is_done; path += strlen(path) + 1) {
        void* handle = path == paths.begin() ? program()
                       : *path               ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD)
                                             : nullptr;
        link_map* map = nullptr;
        if (!handle) continue;
        ElfImage image;
        if (dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0)
            image = ElfImage::holding(reinterpret_cast<uintptr_t>(map->l_ld));
        if (!image.holds(reinterpret_cast<uintptr_t>(&redirect_imports))) is_done = visit(image, handle);
        unpin(handle);
    }
    dlerror();
}

uintptr_t own_definition(const char* name) {
    Dl_info self{}, found{};
    dladdr(reinterpret_cast<void*>(&redirect_imports), &self);
    void* function = dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
    bool is_own = function && dladdr(function, &found) && found.dli_fbase == self.dli_fbase;
    return is_own ? reinterpret_cast<uintptr_t>(function) : 0;
}

// A host that is written in C, such as Python, has the C++ library outside the global scope.
uintptr_t find_in_cpp_library(const char* name) {
    void* library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);  // It must then stay loaded.
    return library ? reinterpret_cast<uintptr_t>(dlsym(library, name)) : 0;
}

// Null unless both this library and the program have the function.
const Redirection* redirection_of(const char* name) {
    StringId id = intern_string(name);
    uint64_t hash = mix(static_cast<uint32_t>(id));
    auto matches = [=](const Redirection& known) { return known.name == id; };
    RedirectionId known = redirections.find(redirection_root, hash, matches);
    if (known == RedirectionId{}) {
        Redirection made{id, reinterpret_cast<uintptr_t>(find_global(name)), own_definition(name)};
        made.is_global = made.original;
        if (!made.is_global) made.original = find_in_cpp_library(name);
        known =
            redirections.intern(redirection_root, hash, matches, [&](Redirection& fresh) { fresh = made; });
    }
    const Redirection* found = known == RedirectionId{} ? nullptr : &redirections[known];
    return found && found->original && found->ours ? found : nullptr;
}

// The runtime looks a function up just before its first P/Invoke, so this is in time for a new library.
// Hooking dlopen instead would change where it searches, which depends on its caller.
void* find_for_runtime(void* library, const char* name) {
    const Redirection* redirection = nullptr;
    if (is_redirecting.load()) {
        Untracked untracked;
        redirect_new_imports();
        if (is_wanted(name, Pass::redirect_all)) redirection = redirection_of(name);
    }
    void* function = dlsym(library == RTLD_DEFAULT ? program() : library, name);
    bool is_redirected = redirection && reinterpret_cast<uintptr_t>(function) == redirection->original;
    return is_redirected ? reinterpret_cast<void*>(redirection->ours) : function;
}

void rewrite_slot(const ElfImage& image, const ImportSlot& slot, void* data) {
    Pass pass = *static_cast<Pass*>(data);
    Redirection lookup{
        {}, reinterpret_cast<uintptr_t>(&dlsym), reinterpret_cast<uintptr_t>(&find_for_runtime)};
    bool is_lookup = strcmp(slot.name, "dlsym") == 0 && image.holds(runtime_address());
    const Redirection* redirection = is_lookup                    ? &lookup
                                     : is_wanted(slot.name, pass) ? redirection_of(slot.name)
                                                                  : nullptr;
    if (!redirection) return;
    uintptr_t value = slot.place->load(relaxed);
    if (pass == Pass::restore) {
        if (value == redirection->ours) image.replace(*slot.place, value, redirection->original);
        return;
    }
    // Any other value is a function of the library's own choosing. Another version of dlsym does the same
    // job.
    bool is_unbound = slot.is_call && image.holds(value) && value != slot.own_address;
    bool matches = value == redirection->original || (is_unbound && redirection->is_global) ||
                   (is_lookup && value != lookup.ours);
    if (matches && !image.replace(*slot.place, value, redirection->ours))
        count_loss(Loss::imports_not_redirected);
}

void rewrite(Pass pass) {
    KeepErrno keep;
    for_each_image(
        [&](const ElfImage& image, void*) { return image.for_each_slot(rewrite_slot, &pass), false; });
}

}  // namespace

void* find_global(const char* name) {
    struct Search {
        const char* name;
        uintptr_t function;
        bool is_stub;
    } search{name, reinterpret_cast<uintptr_t>(dlsym(program(), name)), false};
    // An executable without PIE that takes a function's address lends its own stub as that address. The stub
    // jumps through a slot that leads back here, so the definition behind it is needed.
    for_each_image([&](const ElfImage& image, void* handle) {
        if (search.is_stub)
            return image.holds(search.function = reinterpret_cast<uintptr_t>(dlsym(handle, name)));
        if (!image.holds(search.function)) return true;
        image.for_each_slot(
            [](const ElfImage&, const ImportSlot& slot, void* data) {
                auto& wanted = *static_cast<Search*>(data);
                wanted.is_stub |= !slot.is_defined_here && strcmp(slot.name, wanted.name) == 0;
            },
            &search);
        return !search.is_stub;
    });
    return reinterpret_cast<void*>(search.function);
}

void redirect_imports() {
    use_global_symbols();
    // Looking the allocator up takes the loader's locks, which no thread should do from inside malloc.
    next_allocator.free(nullptr);
    resolve_next_symbols();
    uint32_t loads = loads_so_far();
    rewrite(Pass::redirect_releases);
    rewrite(Pass::redirect_all);
    loads_seen.store(loads);
    is_redirecting.store(true);
}

void redirect_new_imports() {
    if (!is_redirecting.load()) return;
    uint32_t loads = loads_so_far();
    if (loads == loads_seen.load()) return;
    rewrite(Pass::redirect_all);
    loads_seen.store(loads);
}

// A call that is under way stays safe, because the library is never unloaded.
void restore_imports() {
    if (is_redirecting.exchange(false)) rewrite(Pass::restore);
}

bool is_redirecting_imports() { return is_redirecting.load(); }

}  // namespace mxt
