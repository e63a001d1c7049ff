#include "shadowstack/base/elf_image.h"

#include <sys/mman.h>

namespace mxt {
namespace {

SpinLock protection_lock;

bool protect(uintptr_t page, int protection) {
    return syscall(SYS_mprotect, page, static_cast<long>(getpagesize()), static_cast<long>(protection)) == 0;
}

}  // namespace

ElfImage ElfImage::holding(uintptr_t address) {
    struct Search {
        uintptr_t address;
        ElfImage found;
    } search{address, {}};
    dl_iterate_phdr(
        [](dl_phdr_info* info, size_t, void* data) -> int {
            auto& wanted = *static_cast<Search*>(data);
            if (!ElfImage(*info).holds(wanted.address)) return false;
            wanted.found = ElfImage(*info);
            return true;
        },
        &search);
    return search.found;
}

const ElfW(Phdr) * ElfImage::segment(uint32_t type) const {
    for (size_t index = 0; index < header_count_; index++) {
        if (headers_[index].p_type == type) return &headers_[index];
    }
    return nullptr;
}

bool ElfImage::holds(uintptr_t address, uint32_t flags, size_t length) const {
    for (size_t index = 0; index < header_count_; index++) {
        const ElfW(Phdr)& header = headers_[index];
        uintptr_t offset = address - (bias_ + header.p_vaddr);
        if (header.p_type == PT_LOAD && offset < header.p_memsz)
            return (header.p_flags & flags) == flags && length <= header.p_memsz - offset;
    }
    return false;
}

uintptr_t ElfImage::dynamic_value(intptr_t tag) const {
    const ElfW(Phdr)* dynamic = segment(PT_DYNAMIC);
    if (!dynamic) return 0;
    auto* entry = reinterpret_cast<const ElfW(Dyn)*>(bias_ + dynamic->p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

// glibc has added the bias already, and musl has not.
uintptr_t ElfImage::dynamic_address(intptr_t tag) const {
    uintptr_t value = dynamic_value(tag);
    return !value || holds(value) ? value : value + bias_;
}

void ElfImage::for_each_slot(void (*visit)(const ElfImage&, const ImportSlot&, void*), void* data) const {
    auto* symbols = reinterpret_cast<const ElfW(Sym)*>(dynamic_address(DT_SYMTAB));
    auto* names = reinterpret_cast<const char*>(dynamic_address(DT_STRTAB));
    auto visit_table = [&](intptr_t tag, intptr_t size_tag, bool has_addends) {
        uintptr_t at = dynamic_address(tag);
        if (!at || !symbols || !names) return;
        size_t step = has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
        for (uintptr_t end = at + dynamic_value(size_tag); at + step <= end; at += step) {
            const auto& relocation = *reinterpret_cast<const ElfW(Rel)*>(at);
            size_t number = relocation.r_info >> (sizeof(void*) == 8 ? 32 : 8);
            uintptr_t place = bias_ + relocation.r_offset;
            if (!number || place % sizeof(void*) || !holds(place, PF_W)) continue;
            const ElfW(Sym)& symbol = symbols[number];
            visit(*this,
                  {names + symbol.st_name, reinterpret_cast<std::atomic<uintptr_t>*>(place),
                   symbol.st_value ? bias_ + symbol.st_value : 0, symbol.st_shndx != SHN_UNDEF,
                   tag == DT_JMPREL},
                  data);
        }
    };
    visit_table(DT_JMPREL, DT_PLTRELSZ, dynamic_value(DT_PLTREL) == DT_RELA);
    visit_table(DT_RELA, DT_RELASZ, true);
    visit_table(DT_REL, DT_RELSZ, false);
}

bool ElfImage::replace(std::atomic<uintptr_t>& place, uintptr_t expected, uintptr_t value) const {
    uintptr_t page_mask = ~(static_cast<uintptr_t>(getpagesize()) - 1);
    uintptr_t page = reinterpret_cast<uintptr_t>(&place) & page_mask;
    // The loader has rounded both ends down.
    const ElfW(Phdr)* relro = segment(PT_GNU_RELRO);
    bool is_read_only = relro && page >= ((bias_ + relro->p_vaddr) & page_mask) &&
                        page < ((bias_ + relro->p_vaddr + relro->p_memsz) & page_mask);
    Locked locked(protection_lock);
    if (is_read_only && !protect(page, PROT_READ | PROT_WRITE)) return false;
    place.compare_exchange_strong(expected, value);
    if (is_read_only) protect(page, PROT_READ);
    return true;
}

}  // namespace mxt
