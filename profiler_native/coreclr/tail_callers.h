// Remembers which call instructions lead to a method that can end in a tail call.
//
// Such a method has a frame until it is optimised, and none afterwards. The IL does not say which method a
// virtual call reaches, or where one of another assembly lies, but the time with a frame does.
#pragma once

#include <cstring>

#include "profiler_native/coreclr/assemblies.h"
#include "profiler_native/coreclr/il_code.h"

namespace mxt {

enum class TailCallerId : uint32_t {};

// One caller at a time, and no module may unload meanwhile.
class TailCallers {
public:
    // The instruction at `offset` in `caller` has reached `callee`. 0 if that ends in no call.
    TailCallerId note(MethodToken caller, uint32_t offset, MethodToken callee);
    void note_again(TailCallerId instruction, MethodToken callee);

    TailCallerId find(MethodToken caller, uint32_t offset) const;

    // Zeros unless the instruction has reached just one method, and that is still loaded.
    MethodToken operator[](TailCallerId instruction) const;

private:
    // Unlike a module's ID, an assembly's is never used again.
    struct Instruction {
        uint64_t hash() const { return mix(mix(static_cast<uint32_t>(assembly), method), offset); }

        AssemblyId assembly;
        Token method;
        uint32_t offset;
    };

    struct Record {
        Instruction instruction;
        AssemblyId assembly;
        Token callee;  // 0 once there have been two.
    };

    static auto is_record_of(Instruction wanted) {
        return [=](const Record& known) { return memcmp(&known.instruction, &wanted, sizeof wanted) == 0; };
    }

    InternTable<TailCallerId, Record, 10> records_;
};

}  // namespace mxt
