// Lists the classes that a module has loaded. The profiler's API tells only of those that load while it
// listens.
//
// Tested on .NET 6 and 8 to 11. A module's two tables of classes are found by searching the core library's
// Module for what they must hold. All reads are checked, so a wrong guess can only make classes go missing.
#pragma once

#include "shadowstack/base/vector.h"

namespace mxt {

class LoadedClasses {
public:
    // `object_row` is the row of System.Object in the core library's table of type definitions.
    LoadedClasses(unsigned runtime_version, uintptr_t core_library, uint32_t object_row);

    bool is_layout_known() const { return definitions_slot_ && instantiations_slot_; }

    // These add class IDs to `classes`. Definitions include generic ones, which have no static fields.
    void add_definitions(uintptr_t module, Vector<uintptr_t>& classes) const;
    void add_instantiations(uintptr_t module, Vector<uintptr_t>& classes) const;

private:
    bool find_layout(uintptr_t core_library, uint32_t object_row);

    template <class Visit>
    void for_each_entry(uintptr_t module, size_t slot, Visit visit) const;

    const bool has_bucket_header_;
    size_t definitions_slot_ = 0;
    size_t instantiations_slot_ = 0;
};

}  // namespace mxt
