#include "shadowstack/clr_internals/generic_statics.h"

namespace mxt {
namespace {

// DomainLocalModule.
struct ModuleStorage {
    uintptr_t assembly, generic_classes, generic_class_count, thunks, references, number;
};

// ThreadStaticsInfo, which lies before a method table's auxiliary data. The two numbers are there only if
// the class has thread-static fields.
struct Record {
    uint32_t primitives_number, references_number;
    uintptr_t fields, references, primitives, type;
};

}  // namespace

size_t GenericStatics::find_module_slot(uintptr_t core_library) {
    constexpr size_t module_slots = 256;
    for (size_t slot = 1; slot < module_slots; slot++) {
        ModuleStorage storage;
        uintptr_t assembly[8];
        // The core library has number 0, and generic classes with static fields from the start.
        if (peek(peek_word(core_library, slot), storage) && !storage.number && storage.references &&
            storage.generic_class_count - 1 < 1 << 24 && is_readable(storage.generic_classes) &&
            peek(storage.assembly, assembly) && std::count(assembly, assembly + 8, core_library)) {
            return slot;
        }
    }
    return 0;
}

GenericStatics::GenericStatics(uintptr_t type, uintptr_t module, size_t module_slot) : type_(type) {
    MethodTable table;
    if (!peek(type, table)) return;
    module_slot ? read_optional_members(table) : read_record(table);
    if (module_slot && fields_) module_storage_ = peek_word(module, module_slot);
}

void GenericStatics::read_record(const MethodTable& table) {
    uintptr_t address = table.auxiliary_data - sizeof(Record);
    Record record;
    Field field;
    if (!peek(address, record) || record.type != type_ || !read_field(record.fields, field)) return;
    fields_ = record.fields;
    class_number_ = record.references_number;
    base_pointer_ = address + offsetof(Record, references);
}

// The fields' address and the class's number follow the pointers to the virtual methods, eight to a group,
// and up to four other optional words.
void GenericStatics::read_optional_members(const MethodTable& table) {
    constexpr uint32_t has_generic_statics = 4;
    if (!(table.flags & has_generic_statics)) return;
    uintptr_t words[6];
    if (!peek(type_ + sizeof table + (2 + (table.virtual_methods + 7u) / 8) * sizeof(void*), words)) return;
    for (size_t index = 0; index < 5 && !fields_; index++) {
        if (Field field; !read_field(words[index], field)) continue;
        fields_ = words[index];
        class_number_ = words[index + 1];
    }
}

uintptr_t GenericStatics::base() const {
    // The low bit says that the class constructor has yet to run.
    if (base_pointer_) return peek_word(base_pointer_) & ~uintptr_t{1};
    return generic_class_entry(module_storage_ + offsetof(ModuleStorage, generic_classes), class_number_);
}

uintptr_t GenericStatics::module_number() const {
    return peek_word(module_storage_ + offsetof(ModuleStorage, number));
}

uintptr_t generic_class_entry(uintptr_t table_and_size, uintptr_t class_number) {
    uintptr_t table[2];
    if (!peek(table_and_size, table) || class_number >= table[1]) return 0;
    // Each class has a pointer to its entry, and a word of flags.
    uintptr_t entry = peek_word(table[0], 2 * class_number);
    return entry ? peek_word(entry) : 0;
}

}  // namespace mxt
