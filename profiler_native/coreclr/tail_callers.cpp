#include "profiler_native/coreclr/tail_callers.h"

namespace mxt {
namespace {

bool ends_in_a_call(MethodToken method) {
    bool found = false;
    IlCode(method).for_each_call(0, UINT32_MAX,
                                 [&](const IlCall& call) { found |= call.is_in_tail_position(); });
    return found;
}

}  // namespace

TailCallerId TailCallers::note(MethodToken caller, uint32_t offset, MethodToken callee) {
    if (!ends_in_a_call(callee)) return {};
    Instruction instruction{assembly_of(caller.module), caller.token, offset};
    Record record{instruction, assembly_of(callee.module), callee.token};
    if (instruction.assembly == AssemblyId{} || record.assembly == AssemblyId{}) return {};
    TailCallerId id = records_.intern(instruction.hash(), is_record_of(instruction),
                                      [&](Record& fresh) { fresh = record; });
    note_again(id, callee);
    return id;
}

void TailCallers::note_again(TailCallerId instruction, MethodToken callee) {
    MethodToken known = (*this)[instruction];
    if (known.token && !(known == callee)) records_[instruction].callee = 0;
}

TailCallerId TailCallers::find(MethodToken caller, uint32_t offset) const {
    Instruction instruction{find_assembly(caller.module), caller.token, offset};
    return records_.find(instruction.hash(), is_record_of(instruction));
}

MethodToken TailCallers::operator[](TailCallerId instruction) const {
    if (instruction == TailCallerId{}) return {};
    const Record& record = records_[instruction];
    const Assembly& assembly = assemblies[record.assembly];
    return record.callee && !assembly.unloaded_at.load(relaxed) ? MethodToken{assembly.module, record.callee}
                                                                : MethodToken{};
}

}  // namespace mxt
