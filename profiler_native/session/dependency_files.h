// Copies the application's *.deps.json files into the trace. They tell its own projects from its packages,
// and a trace is often read on a machine that does not have them. Also finds its runtimeconfig.json.
#pragma once

#include "profiler_native/coreclr/assemblies.h"
#include "profiler_native/format/table.h"

namespace mxt {

class DependencyFiles {
public:
    DependencyFiles(Output& output, Table& properties);

    // Adds the files in this assembly's folder, once for each folder. That finds a plug-in's file too, and
    // needs neither the command line nor the entry assembly, which an attached recorder may never see.
    void add_beside(const Assembly& assembly);

private:
    void add_folder(const char* folder);
    void add_bundled();
    void find_config_of(const Assembly& assembly);
    void add_config(int file, uint64_t offset, uint64_t size);
    void add(const char* path, int file, uint64_t offset, uint64_t size);

    Table table_;
    Table& properties_;
    OwnedVector<StringId> folders_;
    bool has_config_ = false;
    uint64_t bytes_left_ = 4 << 20;  // An application with a thousand packages needs about one megabyte.
};

// Whether the assembly was shipped with a PDB file, as an application's projects are and packages are not.
bool has_pdb_beside(const Assembly& assembly);

}  // namespace mxt
