#include "shadowstack/tree/native_modules.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

#include <cstring>

#include "shadowstack/base/mappings.h"
#include "shadowstack/base/peek.h"
#include "shadowstack/clr_internals/runtime_library.h"
#include "shadowstack/tree/frames.h"

namespace mxt {

// glibc 2.35's lock-free lookup, declared here so that one binary also loads where it is missing.
// dl_iterate_phdr is no substitute: it takes a lock that is held while other code runs.
struct FoundObject {
    uint64_t flags;
    uintptr_t start;
    uintptr_t end;
    const link_map* map;
    uint64_t rest[12];
};
int find_object(uintptr_t address, FoundObject* found) __asm__("_dl_find_object")
    __attribute__((weak, visibility("default")));

namespace {

#ifdef __arm__
constexpr uint32_t unwind_index_segment = PT_ARM_EXIDX;
#else
constexpr uint32_t unwind_index_segment = PT_GNU_EH_FRAME;
#endif

struct Record {
    NativeModule module;
    uint64_t name_hash;
    uintptr_t build_id_address;
    uintptr_t inside;  // The address that led to it.
    // The kernel leaves the gaps between a program's segments free, and other libraries can land there.
    uintptr_t code_start;
    uintptr_t code_end;
};

InternTable<NativeModuleId, Record, 8, Use::tables> records;
std::atomic<uint32_t> complete_records{0};
std::atomic<uint32_t> unloads_running{0};

uint64_t hash_name(const char* name) {
    uint64_t hash = 0;
    while (*name) hash = hash * 131 + static_cast<uint8_t>(*name++);
    return hash;
}

void find_build_id(uintptr_t note_address, uintptr_t end, Record& into) {
    auto padded = [](uintptr_t size) { return (size + 3) & ~uintptr_t{3}; };
    for (ElfW(Nhdr) note; note_address + sizeof note < end && peek(note_address, note);) {
        uintptr_t content = note_address + sizeof note + padded(note.n_namesz);
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            note.n_descsz <= sizeof into.module.build_id &&
            peek_bytes(content, into.module.build_id, note.n_descsz)) {
            into.module.build_id_size = static_cast<uint8_t>(note.n_descsz);
            into.build_id_address = content;
            return;
        }
        note_address = content + padded(note.n_descsz);
    }
}

// Fills in what the program headers tell. The first loaded segment holds them.
bool read_headers(uintptr_t start, Record& into) {
    ElfW(Ehdr) header;
    if (!peek(start, header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return false;
    NativeModule& module = into.module;
    module.start = start;
    ElfW(Phdr) segment;
    for (unsigned index = 0; index < header.e_phnum; index++) {
        if (!peek(start + header.e_phoff + index * sizeof segment, segment)) return false;
        if (segment.p_type == PT_LOAD && !module.end)
            module.bias = start - (segment.p_vaddr - segment.p_offset);
        uintptr_t address = module.bias + segment.p_vaddr;
        if (segment.p_type == PT_LOAD) module.end = address + segment.p_memsz;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
            if (!into.code_end) into.code_start = address;
            into.code_end = module.end;
        }
        if (segment.p_type == PT_NOTE && module.end) find_build_id(address, address + segment.p_memsz, into);
        if (segment.p_type == unwind_index_segment) {
            module.unwind_index = segment.p_vaddr;
            module.unwind_index_size = segment.p_memsz;
        }
    }
    if (module.unwind_index) module.unwind_index += module.bias;
    for (unsigned index = 0; index < header.e_phnum && !module.tables.size; index++) {
        if (!peek(start + header.e_phoff + index * sizeof segment, segment)) return false;
        AddressRange loaded{module.bias + segment.p_vaddr, segment.p_filesz};
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_R) && loaded.holds(module.unwind_index)) {
            module.tables = loaded;
        }
    }
    return module.end != 0;
}

// Keeps `path` only if the module is new. Loading a library again and again makes no new modules.
NativeModuleId add(Record& seen, char* path) {
    NativeModule& module = seen.module;
    module.path = path;
    module.seen_at = clock_microseconds();
    bool kept = false;
    NativeModuleId id = records.intern(
        mix(module.start),
        [&](const Record& known) {
            return known.module.start == module.start && known.module.end == module.end &&
                   known.name_hash == seen.name_hash && strcmp(known.module.path, path) == 0 &&
                   memcmp(known.module.build_id, module.build_id, sizeof module.build_id) == 0;
        },
        [&](Record& fresh) {
            memcpy(static_cast<void*>(&fresh), &seen, sizeof seen);
            kept = true;
        });
    if (!kept) unmap_pages(path, path_capacity, Use::essential);
    if (id != NativeModuleId{}) records[id].module.unloaded_at.store(0, relaxed);
    return id;
}

char* new_path() { return static_cast<char*>(map_pages(path_capacity, Use::essential)); }

// The loader's name is empty for the executable, and relative to a directory that may have changed.
MXT_NOINLINE NativeModuleId add_from_loader(uintptr_t address, const FoundObject& found) {
    Record seen{};
    seen.inside = address;
    seen.name_hash = hash_name(found.map->l_name);
    Mapping mapping{};
    char* path = new_path();
    if (!path) return {};
    bool has_no_file = found.start == getauxval(AT_SYSINFO_EHDR);
    if (found.map->l_name[0] == '/' || has_no_file || !find_mapping(address, mapping, path)) {
        strncpy(path, found.map->l_name, path_capacity - 1);
    }
    // An executable may have been copied to huge pages, or by an emulator with other pages than its host's.
    if (!*path && !has_no_file) syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, path_capacity - 1);
    // An executable with gaps between its segments is reported one segment at a time.
    if (read_headers(found.start, seen) || ((mapping.end || find_mapping(address, mapping, nullptr)) &&
                                            read_headers(mapping.file_start, seen))) {
        return add(seen, path);
    }
    unmap_pages(path, path_capacity, Use::essential);
    return {};
}

bool keeps_build_id(const Record& record) {
    uint8_t now[sizeof record.module.build_id];
    size_t size = record.module.build_id_size;
    if (!size) return peek_bytes(record.module.start, now, 1);
    return peek_bytes(record.build_id_address, now, size) && memcmp(now, record.module.build_id, size) == 0;
}

// The caller is running code at `address`, so the module there cannot go away meanwhile.
MXT_UNCHECKED bool is_same(const Record& record, const FoundObject& found) {
    // The runtime is never unloaded, and it is the module that is asked for most.
    if (runtime_address() - record.code_start < record.code_end - record.code_start) return true;
    if (record.module.bias != found.map->l_addr || record.name_hash != hash_name(found.map->l_name))
        return false;
    uintptr_t now = record.build_id_address;
    size_t size = record.module.build_id_size;
    bool is_in_first_page = now - found.start < smallest_page - size;
    return !size || ((is_in_first_page || (is_readable(now) && is_readable(now + size - 1))) &&
                     memcmp(reinterpret_cast<const void*>(now), record.module.build_id, size) == 0);
}

template <class Accept>
NativeModuleId find_loaded(uintptr_t address, Accept accept) {
    for (uint32_t index = 1, last = last_native_module(); index <= last; index++) {
        Record& record = records[NativeModuleId{index}];
        NativeModule& module = record.module;
        if (address < record.code_start || address >= record.code_end || module.unloaded_at.load(relaxed))
            continue;
        if (accept(record)) return NativeModuleId{index};
        // It went without a dlclose that we saw, or that call has not returned yet.
        module.unloaded_at.store(clock_microseconds(), relaxed);
        code_generation.fetch_add(1, release);
    }
    return {};
}

// Executable mappings lately found to be no ELF files, so that compiled managed code is not looked up
// in the kernel's list address by address. They expire, because nothing reports their end.
class OtherCode {
public:
    bool holds(uintptr_t address) {
        uint64_t period = clock_microseconds() >> 17;
        if (period_.exchange(period, relaxed) != period) {
            for (auto& range : ranges_) range.store(0, relaxed);
        }
        for (auto& range : ranges_) {
            uint64_t packed = range.load(relaxed);
            if (address / smallest_page - (packed >> count_bits) < (packed & count_mask)) return true;
        }
        return false;
    }

    void add(const Mapping& mapping) {
        uint64_t count = (mapping.end - mapping.start) / smallest_page & count_mask;
        uint64_t first = mapping.start / smallest_page;
        ranges_[next_.fetch_add(1, relaxed) % capacity].store(first << count_bits | count, relaxed);
    }

private:
    static constexpr unsigned capacity = 128;
    static constexpr unsigned count_bits = 24;
    static constexpr uint64_t count_mask = (1u << count_bits) - 1;

    std::atomic<uint64_t> ranges_[capacity] = {};
    std::atomic<uint64_t> period_{0};
    std::atomic<uint32_t> next_{0};
} other_code;

MXT_NOINLINE NativeModuleId add_from_kernel(uintptr_t address) {
    Record seen{};
    seen.inside = address;
    Mapping mapping;
    char* path = new_path();
    if (path && find_mapping(address, mapping, path)) {
        uintptr_t start = mapping.start == getauxval(AT_SYSINFO_EHDR) ? mapping.start : mapping.file_start;
        if (read_headers(start, seen) && address < seen.module.end) return add(seen, path);
        if (mapping.executable) other_code.add(mapping);
    }
    unmap_pages(path, path_capacity, Use::essential);
    return {};
}

bool is_still_mapped(const Record& record) {
    if (!keeps_build_id(record)) return false;
    if (record.module.build_id_size || !native_unload_in_progress()) return true;
    NativeModuleId now = add_from_kernel(record.inside);
    return now != NativeModuleId{} && &records[now] == &record;
}

}  // namespace

NativeModuleId native_module_by_kernel(uintptr_t address) {
    NativeModuleId known = find_loaded(address, is_still_mapped);
    return known != NativeModuleId{} || other_code.holds(address) ? known : add_from_kernel(address);
}

NativeModuleId native_module_at(uintptr_t address) {
    if (!find_object) return native_module_by_kernel(address);
    FoundObject found;
    if (find_object(address, &found) != 0) return {};
    NativeModuleId known = find_loaded(address, [&](const Record& record) { return is_same(record, found); });
    return known != NativeModuleId{} ? known : add_from_loader(address, found);
}

uint32_t last_native_module() {
    uint32_t last = complete_records.load(acquire);
    uint32_t known = last;
    while (last < records.last() && records.is_filled(last + 1)) last++;
    if (last != known) complete_records.compare_exchange_strong(known, last);
    return last;
}

const NativeModule& native_module(NativeModuleId id) { return records[id].module; }

void begin_native_unload() {
    unloads_running.fetch_add(1);
    code_generation.fetch_add(1);
}

void end_native_unload() {
    for (uint32_t index = 1, last = last_native_module(); index <= last; index++) {
        Record& record = records[NativeModuleId{index}];
        if (record.module.unloaded_at.load(relaxed)) continue;
        FoundObject found;
        bool loaded = find_object ? find_object(record.inside, &found) == 0 && keeps_build_id(record)
                                  : is_still_mapped(record);
        if (!loaded) record.module.unloaded_at.store(clock_microseconds(), relaxed);
    }
    code_generation.fetch_add(1);
    unloads_running.fetch_sub(1);
}

bool native_unload_in_progress() { return unloads_running.load(acquire) != 0; }

}  // namespace mxt
