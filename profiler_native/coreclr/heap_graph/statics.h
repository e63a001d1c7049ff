// Finds static fields by address. To the heap walk they are only elements of the runtime's arrays.
#pragma once

#include "profiler_native/coreclr/heap_graph/threads.h"
#include "profiler_native/coreclr/names.h"
#include "profiler_native/coreclr/runtime.h"
#include "shadowstack/clr_internals/generic_statics.h"

namespace mxt {

struct StaticField {
    uintptr_t address;
    TypeId owner;
    StringId name;
    pid_t thread;  // 0 unless it is thread-static.
};

class StaticFields {
public:
    // Before the GC, with the names held: reads the metadata of every class that is loaded. Returns
    // false if this runtime hides some of its classes, whose fields then have no names.
    bool find();

    // During the GC, once the objects have moved.
    void locate(const Vector<ManagedThread>& threads);

    // The first field in that range. A thread's array of fields counts as one without a name.
    const StaticField* within(uintptr_t start, uint64_t length) const {
        return first_in(located_, start, length);
    }

    // The thread whose arrays of fields this object holds, or 0.
    pid_t thread_of_outer_array(RuntimeId object) const {
        const StaticField* found = first_in(outer_arrays_, object, 1);
        return found ? found->thread : 0;
    }

private:
    struct Declared {
        RuntimeId owner;
        uint32_t place;  // The token; in a generic class, the offset.
        StringId name;
        GenericStatics generic;
    };

    static const StaticField* first_in(const Vector<StaticField>& fields, uintptr_t start, uint64_t length);

    void declare_fields(RuntimeId type, const GenericStatics& generic);
    void add(const Declared& field, uintptr_t address, pid_t thread);

    const unsigned runtime_version_ = runtime_major_version();
    OwnedVector<Declared> shared_, per_thread_;
    OwnedVector<StaticField> located_, outer_arrays_;
};

}  // namespace mxt
