// The static fields of generic classes, for which the profiler's API gives the wrong address.
//
// From .NET 9, a record before the method table's auxiliary data describes them. It and each field point back
// at the class, which tells this layout from any other.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "shadowstack/base/peek.h"

namespace mxt {

class GenericStatics {
public:
    explicit GenericStatics(RuntimeId type) {
        constexpr size_t auxiliary_data_offset = 16 + 2 * sizeof(void*);
        uintptr_t auxiliary = *reinterpret_cast<const uintptr_t*>(type + auxiliary_data_offset);
        if (!peek_bytes(auxiliary - sizeof record_, &record_, sizeof record_) || record_.type != type)
            record_ = {};
    }

    // Where the references and boxed structs are; 0 until the class needs them. The low bit is a flag.
    uintptr_t base() const { return record_.references & ~uintptr_t{1}; }

    // Calls `visit(token, offset)` for those fields, among the class's `count` static ones.
    template <class Visit>
    void for_each_field(uint32_t count, Visit visit) const {
        constexpr uint32_t field_table = 0x04000000, value_type = 0x11, reference_type = 0x12;
        for (uint32_t index = 0; record_.type && index < count; index++) {
            Field field;
            if (!peek_bytes(record_.fields + index * sizeof field, &field, sizeof field) ||
                field.owner != record_.type)
                return;
            if (field.is_static && !field.is_per_thread && !field.is_in_image &&
                (field.kind == value_type || field.kind == reference_type)) {
                visit(field_table | field.row, uint32_t{field.offset});
            }
        }
    }

private:
    // GenericsStaticsInfo.
    struct Record {
        uintptr_t fields, references, primitives;
        RuntimeId type;
    } record_{};

    // FieldDesc.
    struct Field {
        RuntimeId owner;
        uint32_t row : 24, is_static : 1, is_per_thread : 1, is_in_image : 1, : 5;
        uint32_t offset : 27, kind : 5;
    };
};

}  // namespace mxt
