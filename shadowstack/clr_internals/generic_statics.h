// The static fields of a generic class, for which the profiler's API gives the wrong address.
//
// Tested on .NET 6 and 8 to 11. The description of each field points back at its class, which tells these
// layouts from any other. All reads are checked, and a field that is not found only goes without its name.
#pragma once

#include "shadowstack/clr_internals/method_table.h"

namespace mxt {

class GenericStatics {
public:
    // Before .NET 9, each module keeps the static fields of its classes in a DomainLocalModule. Returns which
    // word of a Module points at that, or 0 if none does.
    static size_t find_module_slot(uintptr_t core_library);

    GenericStatics() = default;

    // `module` is the one that has loaded the class, and `module_slot` is 0 from .NET 9.
    GenericStatics(uintptr_t type, uintptr_t module, size_t module_slot);

    bool exist() const { return fields_; }

    // Where the class's references and boxed structs are; 0 until it needs them.
    uintptr_t base() const;

    // What tells the class's storage from others' on a thread. From .NET 9 there is only the class's number.
    uintptr_t class_number() const { return class_number_; }
    uintptr_t module_number() const;

    // Calls `visit(token, offset, is_per_thread)` for those fields, among the class's `count` static ones.
    template <class Visit>
    void for_each_field(uint32_t count, Visit visit) const {
        constexpr uint32_t field_table = 0x04000000, value_type = 0x11, reference_type = 0x12;
        Field field;
        for (uint32_t index = 0; index < count && read_field(fields_ + index * sizeof field, field);
             index++) {
            if (!field.is_in_image && (field.kind == value_type || field.kind == reference_type))
                visit(field_table | field.row, uint32_t{field.offset}, field.is_per_thread != 0);
        }
    }

private:
    // FieldDesc.
    struct Field {
        uintptr_t owner;
        uint32_t row : 24, is_static : 1, is_per_thread : 1, is_in_image : 1, : 5;
        uint32_t offset : 27, kind : 5;
    };

    bool read_field(uintptr_t address, Field& field) const {
        return peek(address, field) && field.owner == type_ && field.is_static;
    }
    void read_record(const MethodTable& table);
    void read_optional_members(const MethodTable& table);

    uintptr_t type_ = 0;
    uintptr_t fields_ = 0;
    uintptr_t class_number_ = 0;
    uintptr_t base_pointer_ = 0;    // From .NET 9.
    uintptr_t module_storage_ = 0;  // Before.
};

// Before .NET 9, the storage of a module, or of a module on one thread, has a table of its generic classes.
// Returns the first word of a class's entry, which leads to its references; 0 if it has none.
uintptr_t generic_class_entry(uintptr_t table_and_size, uintptr_t class_number);

}  // namespace mxt
