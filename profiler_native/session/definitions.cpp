#include "profiler_native/session/definitions.h"

#include <algorithm>

#include "profiler_native/coreclr/names.h"
#include "profiler_native/model/facts.h"
#include "profiler_native/model/measures.h"
#include "shadowstack/clr_internals/runtime_library.h"

namespace mxt {
namespace {

enum FrameRowKind { managed_method = 1, native_code, marker, dynamic_method, runtime_stub };

template <class Interned>
bool wait_until_filled(const Interned& interned, uint32_t written, uint32_t last) {
    for (uint32_t index = written + 1; index <= last; index++) {
        if (!interned.wait_until_filled(index)) return false;
    }
    return true;
}

// Calls `add(number, record)` for the records after `written`, up to `last`.
template <class Id, class T, Use use, class Add>
void add_each(const Interner<Id, T, use>& interned, uint32_t& written, uint32_t last, Add add) {
    while (written < last) {
        written++;
        add(written, interned[Id{written}]);
    }
}

}  // namespace

void Definitions::add_modules() {
    auto note_unload = [&](ModuleRow& row, uint64_t clock) {
        if (!clock || row.unloaded) return;
        row.unloaded = true;
        unloads_.add(row.number, elapsed_at(clock));
    };
    for (uint32_t id = 1, last = last_native_module(); id <= last; id++) {
        const NativeModule& module = native_module(NativeModuleId{id});
        if (id > native_rows_.rows.size()) {
            if (!native_rows_.rows.push({++written_.module_rows, false})) return output_.definitions.lose();
            modules_.add(0, intern_string(module.path),
                         Text().add_hex(module.build_id, module.build_id_size).intern(), 0, 0, module.bias,
                         elapsed_at(module.seen_at), false, false);
        }
        note_unload(native_rows_.rows[id - 1], module.unloaded_at.load(relaxed));
    }
    for (uint32_t id = 1; id <= assemblies.last() && assemblies.is_filled(id); id++) {
        const Assembly& assembly = assemblies[AssemblyId{id}];
        if (id > assembly_rows_.rows.size()) {
            if (!assembly_rows_.rows.push({++written_.module_rows, false})) return output_.definitions.lose();
            modules_.add(1, assembly.path, assembly.mvid, assembly.pdb_id, assembly.pdb_path, assembly.base,
                         elapsed_at(assembly.seen_at), assembly.has_strong_name, has_pdb_beside(assembly));
            dependency_files_.add_beside(assembly);
        }
        note_unload(assembly_rows_.rows[id - 1], assembly.unloaded_at.load(relaxed));
    }
}

void Definitions::add_frames(uint32_t last) {
    constexpr const char* marker_names[] = {"cut", "overflow", "resumed"};
    constexpr FrameRowKind kind_of_method[] = {native_code, managed_method, dynamic_method, runtime_stub};
    add_each(frames, written_.frames, last, [&](uint32_t id, const Frame& frame) {
        if (frame.is_marker()) {
            frames_.add(marker, 0, 0, 0, 0, intern_string(marker_names[static_cast<int>(frame.marker())]), 0,
                        0, 0, 0);
        } else if (frame.module != NativeModuleId{}) {
            frames_.add(native_code, native_rows_[static_cast<uint32_t>(frame.module)],
                        frame.value - native_module(frame.module).bias, 0, 0, 0, 0, 0, 0, 0);
        } else {
            MethodName method = name_of(FrameId{id});
            frames_.add(kind_of_method[static_cast<int>(method.kind)],
                        assembly_rows_[static_cast<uint32_t>(method.assembly)],
                        method.kind == MethodKind::unknown ? frame.value : 0, method.owner, method.generated,
                        method.name, method.arguments, method.token, method.il.offset, method.il.length);
        }
    });
}

void Definitions::add_inlined_frames(uint32_t last) {
    for (; written_.inlined < last; written_.inlined++) {
        const auto& [frame, caller, height, method] = inlined_frames()[written_.inlined + 1];
        if (static_cast<uint32_t>(std::max(frame, caller)) > written_.frames) return;
        inlined_.add(frame, caller, height, assembly_rows_[static_cast<uint32_t>(method.assembly)],
                     method.owner, method.generated, method.name, method.arguments, method.token,
                     method.il.offset, method.il.length);
    }
}

uint32_t Definitions::row_of_detail(uint32_t heap, uint32_t detail) const {
    return heap == static_cast<uint32_t>(Heap::managed) ? detail : native_rows_[detail];
}

void Definitions::add_names(uint32_t last_frame, uint32_t last_type) {
    if (runtime_address()) name_new_code();

    uint32_t last_inlined = inlined_frames().last();
    add_modules();
    add_frames(last_frame);
    add_inlined_frames(last_inlined);
    add_each(types, written_.types, last_type, [&](uint32_t id, const Type&) {
        TypeName type = name_of(TypeId{id});
        types_.add(type.name, assembly_rows_[static_cast<uint32_t>(type.assembly)], type.is_value_type);
    });
}

void Definitions::add_facts(uint32_t last, bool has_notices) {
    add_each(facts, written_.facts, last, [&](uint32_t, const Fact& fact) {
        if (fact.first_epoch && fact.first_epoch != first_epoch_) return;
        if (fact.is_notice && !has_notices) return;
        (fact.is_notice ? notices_ : properties_).add(fact.key, fact.value);
    });
}

bool Definitions::add_new_names() {
    uint32_t last_frame = frames.last(), last_type = types.last(), last_fact = facts.last();
    if (!wait_until_filled(frames, written_.frames, last_frame) ||
        !wait_until_filled(types, written_.types, last_type) ||
        !wait_until_filled(facts, written_.facts, last_fact)) {
        return false;
    }
    add_names(last_frame, last_type);
    add_facts(last_fact, false);
    return true;
}

void Definitions::add_fact(bool is_notice, const char* key, const char* value) {
    (is_notice ? notices_ : properties_).add(intern_string(key), intern_string(value));
}

bool Definitions::add_new() {
    // A record refers only to older ones, so the referring kinds are measured first.
    uint32_t last_counter = counters.last();
    uint32_t last_node = nodes.last();
    uint32_t last_context = contexts.last();
    uint32_t last_frame = frames.last();
    uint32_t last_type = types.last();
    uint32_t last_fact = facts.last();
    if (!wait_until_filled(counters, written_.counters, last_counter) ||
        !wait_until_filled(nodes, written_.nodes, last_node) ||
        !wait_until_filled(contexts, written_.contexts, last_context) ||
        !wait_until_filled(frames, written_.frames, last_frame) ||
        !wait_until_filled(types, written_.types, last_type) ||
        !wait_until_filled(facts, written_.facts, last_fact)) {
        return false;
    }
    add_names(last_frame, last_type);
    add_facts(last_fact, true);
    add_each(nodes, written_.nodes, last_node, [&](uint32_t id, const Node& node) {
        nodes_.add(id - static_cast<uint32_t>(node.parent), node.frame);
        if (const Frame& frame = frames[node.frame]; frame.kind == FrameKind::resumption)
            resumptions_.add(id, frame.value);
    });
    add_each(contexts, written_.contexts, last_context, [&](uint32_t, const Context& context) {
        contexts_.add(context.thread, context.label,
                      context.epoch > first_epoch_ ? context.epoch - first_epoch_ : 0,
                      context.sample_interval);
    });
    add_each(counters, written_.counters, last_counter, [&](uint32_t, const Counter& counter) {
        const CounterKey& key = counter.key;
        counters_.add(key.node, key.heap, row_of_detail(static_cast<uint32_t>(key.heap), key.detail),
                      key.context, key.size_class, key.area);
    });
    return true;
}

bool Definitions::add_new_strings() {
    constexpr size_t block_bytes = 256 << 10;
    uint32_t last = strings.last();
    if (!wait_until_filled(strings, written_.strings, last)) return false;
    Vector<uint8_t>& text = output_.scratch;
    text.clear();
    add_each(strings, written_.strings, last, [&](uint32_t id, const String& string) {
        if (!text.append(reinterpret_cast<const uint8_t*>(string.text), string.length + 1))
            output_.definitions.lose();
        if (text.size() < block_bytes && id != last) return;
        output_.definitions.add(Blocks::string_table, text.begin(), text.size());
        text.clear();
    });
    return true;
}

}  // namespace mxt
