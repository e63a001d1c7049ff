#include "profiler_native/coreclr/pe_image.h"

#include <cstring>

// The runtime has checked the headers and the section table. What they point to is checked here.

namespace mxt {
namespace {

template <class T>
T read(const uint8_t* at) {
    T value;
    memcpy(&value, at, sizeof value);
    return value;
}

constexpr unsigned debug_directory = 6;
constexpr unsigned cli_directory = 14;
constexpr size_t optional_header = 24;

}  // namespace

PeImage::PeImage(uintptr_t base, bool is_flat)
    : base_(reinterpret_cast<const uint8_t*>(base)),
      header_(base_ + read<uint32_t>(base_ + 0x3C)),
      is_flat_(is_flat) {}

PeImage::Bytes PeImage::bytes_at(uint32_t virtual_address, uint32_t length) const {
    struct Section {
        char name[8];
        uint32_t virtual_size, virtual_address, file_size, file_offset, unused[4];
    };
    const uint8_t* table = header_ + optional_header + read<uint16_t>(header_ + 20);
    for (unsigned index = 0; index < read<uint16_t>(header_ + 6); index++) {
        auto section = read<Section>(table + index * sizeof(Section));
        uint32_t offset = virtual_address - section.virtual_address;
        uint32_t size = section.file_size < section.virtual_size ? section.file_size : section.virtual_size;
        if (offset < size && length <= size - offset) {
            return {base_ + (is_flat_ ? section.file_offset + offset : virtual_address), length};
        }
    }
    return {};
}

PeImage::Bytes PeImage::directory(unsigned index) const {
    bool is_64_bit = read<uint16_t>(header_ + optional_header) == 0x20B;
    const uint8_t* directories = header_ + optional_header + (is_64_bit ? 112 : 96);
    if (index >= read<uint32_t>(directories - 4)) return {};
    return bytes_at(read<uint32_t>(directories + 8 * index), read<uint32_t>(directories + 8 * index + 4));
}

PeImage::Bytes PeImage::metadata() const {
    Bytes header = directory(cli_directory);
    if (header.length < 16) return {};
    return bytes_at(read<uint32_t>(header.start + 8), read<uint32_t>(header.start + 12));
}

bool PeImage::has_strong_name() const {
    constexpr uint32_t signature_size_at = 36;
    Bytes header = directory(cli_directory);
    return header.length >= signature_size_at + 4 && read<uint32_t>(header.start + signature_size_at);
}

bool PeImage::find_portable_pdb(Pdb& pdb) const {
    struct Entry {
        uint32_t flags, stamp;
        uint16_t major, minor;
        uint32_t type, size, virtual_address, file_offset;
    };
    constexpr uint32_t code_view = 2, path_offset = 24;
    constexpr uint16_t portable = 0x504D;
    Bytes entries = directory(debug_directory);
    for (uint32_t offset = 0; entries.length - offset >= sizeof(Entry); offset += sizeof(Entry)) {
        auto entry = read<Entry>(entries.start + offset);
        if (entry.type != code_view || entry.minor != portable) continue;
        Bytes record = bytes_at(entry.virtual_address, entry.size);
        if (record.length <= path_offset) continue;
        memcpy(pdb.id, record.start + 4, 16);
        memcpy(pdb.id + 16, &entry.stamp, 4);
        const uint8_t* path = record.start + path_offset;
        pdb.path = {path, static_cast<uint32_t>(
                              strnlen(reinterpret_cast<const char*>(path), record.length - path_offset))};
        return true;
    }
    return false;
}

}  // namespace mxt
