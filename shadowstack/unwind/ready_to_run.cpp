// Precompiled managed code: a PE file whose ReadyToRun header lists its functions and try blocks.
#include "shadowstack/base/slab.h"
#include "shadowstack/unwind/managed_code.h"

namespace mxt {
namespace {

struct Directory {
    uint32_t offset;
    uint32_t size;
};

struct Image {
    uintptr_t base;
    uint32_t size;
    uint32_t header;  // The offset of the ReadyToRun header.
    Directory functions;
    Directory methods_with_clauses;

    AddressRange range_of(Directory table) const { return {base + table.offset, table.size}; }
};

struct ImageSlot {
    Image image;
    std::atomic<bool> filled;
};

Slab<ImageSlot, Use::essential, 8, 16> images;

constexpr uint32_t ready_to_run_signature = 0x00525452;

// A composite image has no CLI header, and exports the ReadyToRun header instead.
uint32_t find_header(Cursor& file, uintptr_t base, uintptr_t directories) {
    constexpr uintptr_t exports = 0, cli_header = 14;
    if (uint32_t cli = file.at<Directory>(directories + cli_header * sizeof(Directory)).offset) {
        return file.at<uint32_t>(base + cli + 64);
    }
    uint32_t table = file.at<Directory>(directories + exports * sizeof(Directory)).offset;
    return file.at<uint32_t>(base + file.at<uint32_t>(base + table + 28));
}

// The tables are searched for every new address, so their pages are checked only here.
bool is_mapped(AddressRange table) {
    for (uintptr_t offset = 0; offset < table.size; offset += smallest_page) {
        if (!is_readable(table.start + offset)) return false;
    }
    return !table.size || is_readable(table.start + table.size - 1);
}

bool read_image(uintptr_t base, Image& image) {
    constexpr uint16_t dos_signature = 0x5A4D, wide_format = 0x20B;
    constexpr uint32_t functions_section = 102, clauses_section = 104;
    Cursor file;
    if (file.at<uint16_t>(base) != dos_signature) return false;
    uintptr_t optional_header = base + file.at<uint32_t>(base + 0x3C) + 24;
    uintptr_t directories = optional_header + (file.at<uint16_t>(optional_header) == wide_format ? 112 : 96);
    image = {base, file.at<uint32_t>(optional_header + 56), find_header(file, base, directories), {}, {}};
    if (file.at<uint32_t>(base + image.header) != ready_to_run_signature) return false;
    for (uint32_t left = file.at<uint32_t>(base + image.header + 12) & 0xFF; left; left--) {
        auto type = file.next<uint32_t>();
        auto section = file.next<Directory>();
        if (type == functions_section) image.functions = section;
        if (type == clauses_section) image.methods_with_clauses = section;
    }
    return file.ok() && image.functions.size && is_mapped(image.range_of(image.functions)) &&
           is_mapped(image.range_of(image.methods_with_clauses));
}

bool find_image_function(const Image& image, uint32_t offset, RuntimeFunction& found) {
    return find_function(image.base, image.base + image.functions.offset,
                         image.functions.size / sizeof(RuntimeFunction), offset, found,
                         image.range_of(image.functions));
}

// Each entry's clauses end where those of the next begin; the last entry only marks that end.
void find_image_part(const Image& image, uint32_t offset, ManagedCode& found) {
    struct Method {
        uint32_t start;
        uint32_t clauses;
    };
    Cursor cursor(0, image.range_of(image.methods_with_clauses));
    auto method = [&](uintptr_t index) {
        return cursor.at<Method>(image.base + image.methods_with_clauses.offset + index * sizeof(Method));
    };
    uint32_t count = image.methods_with_clauses.size / sizeof(Method);
    auto start = [&](uintptr_t index) { return static_cast<uint32_t>(code_address(method(index).start)); };
    uint32_t before = count_up_to(count, [&](uint32_t index) { return start(index) > offset; });
    found.part = MethodPart::body;
    if (!before || before == count) return;
    Method owner{start(before - 1), method(before - 1).clauses};
    uint32_t clause_count = (method(before).clauses - owner.clauses) / sizeof(Clause<uint32_t>);
    found.part = find_part<uint32_t>(image.base + owner.clauses, clause_count, offset - owner.start);
    if (found.part == MethodPart::handler && !find_image_function(image, owner.start, found.body))
        found.body = {};
}

}  // namespace

bool add_ready_to_run_image(uintptr_t base) {
    Image image;
    uint32_t index = read_image(base, image) ? images.add() : 0;
    if (!index) return false;
    images[index].image = image;
    images[index].filled.store(true, release);
    return true;
}

bool find_ready_to_run_code(uintptr_t address, ManagedCode& found) {
    for (uint32_t index = images.last(); index; index--) {
        const Image& image = images[index].image;
        if (!images[index].filled.load(acquire) || address - image.base >= image.size) continue;
        // An unloaded assembly's place can be taken by other code.
        if (Cursor().at<uint32_t>(image.base + image.header) != ready_to_run_signature) continue;
        auto offset = static_cast<uint32_t>(address - image.base);
        found.base = image.base;
        find_image_part(image, offset, found);
        return find_image_function(image, offset, found.function);
    }
    return false;
}

}  // namespace mxt
