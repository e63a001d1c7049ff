// Writes each string, module, frame, type, node and counter once, in the order that they were numbered.
#pragma once

#include "profiler_native/format/table.h"
#include "profiler_native/session/dependency_files.h"

namespace mxt {

class Definitions {
public:
    Definitions(Output& output, uint32_t first_epoch) : output_(output), first_epoch_(first_epoch) {}

    // Adds all that exists now, which is all that the changes gathered before can refer to.
    // Returns false if another thread has stalled half-way through making something.
    bool add_new();

    // For a snapshot: only the modules, frames, types and properties; and a property or notice of its own.
    bool add_new_names();
    void add_fact(bool is_notice, const char* key, const char* value);

    // Comes last, because the other tables intern strings as they go.
    bool add_new_strings();

private:
    using Holds = Table::Holds;

    void add_names(uint32_t last_frame, uint32_t last_type);
    void add_facts(uint32_t last, bool has_notices);
    void add_modules();
    void add_frames(uint32_t last);
    void add_inlined_frames(uint32_t last);
    uint32_t row_of_detail(uint32_t heap, uint32_t detail) const;

    Output& output_;
    const uint32_t first_epoch_;
    Table properties_{output_, Holds::definitions, "properties key value"};
    Table notices_{output_, Holds::definitions, "notices code text"};
    Table modules_{output_, Holds::definitions,
                   "modules managed path build_id pdb_id pdb_path base time strong_name has_pdb"};
    DependencyFiles dependency_files_{output_, properties_};
    Table unloads_{output_, Holds::definitions, "unloads module time"};
    Table frames_{output_, Holds::definitions,
                  "frames kind module address owner~ generated name~ arguments token~ il_offset il_length"};
    Table inlined_{
        output_, Holds::definitions,
        "inlined frame~ caller height module owner~ generated name~ arguments token~ il_offset il_length"};
    Table types_{output_, Holds::definitions, "types name~ module boxed"};
    Table nodes_{output_, Holds::definitions, "nodes parent_distance frame"};
    Table resumptions_{output_, Holds::definitions, "resumptions node~ resumer"};
    Table contexts_{output_, Holds::definitions, "contexts thread label epoch sample_interval"};
    Table counters_{output_, Holds::definitions, "counters node~ heap detail context size_class area"};

    struct {
        uint32_t strings, facts, frames, inlined, types, nodes, contexts, counters, module_rows;
    } written_ = {};

    // The file numbers ELF files and assemblies together.
    struct ModuleRow {
        uint32_t number;
        bool unloaded;
    };
    struct ModuleRows {
        OwnedVector<ModuleRow> rows;
        uint32_t operator[](uint32_t id) const { return id - 1 < rows.size() ? rows[id - 1].number : 0; }
    };
    ModuleRows native_rows_;
    ModuleRows assembly_rows_;
};

}  // namespace mxt
