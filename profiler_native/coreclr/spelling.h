// Spells types and methods as C# does.
#pragma once

#include "profiler_native/coreclr/assemblies.h"
#include "profiler_native/coreclr/il_offsets.h"

namespace mxt {

// Which unloads can end the life of a class or function ID.
struct Lifetime {
    AssemblyId collectible{};  // The one collectible assembly that it involves, if any.
    bool ends_with_any = false;

    bool is_mortal() const { return ends_with_any || collectible != AssemblyId{}; }
    bool ends_with(AssemblyId unloaded) const { return ends_with_any || collectible == unloaded; }
};

struct TypeName {
    StringId name;
    AssemblyId assembly;
    Lifetime lifetime;
    bool is_value_type;  // Its objects are boxes.
};

enum class MethodKind : uint8_t { unknown, ordinary, dynamic, stub };

// The columns of the `frames` table.
struct MethodName {
    MethodKind kind;
    AssemblyId assembly;
    StringId owner;
    StringId generated;
    StringId name;
    StringId arguments;
    Token token;
    IlSpan il;
    Lifetime lifetime;
};

// One caller at a time.
TypeName spell_type(RuntimeId type);
MethodName spell_method(RuntimeId function);
MethodName spell_method(MethodToken definition);  // Generic parameters keep their names.

// The MoveNext of a state machine's class, at the await where it has this state.
MethodName spell_awaiter(RuntimeId machine, uint32_t state);

// A dynamic method has no metadata, so this takes none of the runtime's locks.
MethodName spell_dynamic_method(RuntimeId function);

}  // namespace mxt
