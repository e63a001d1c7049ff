#include "profiler_native/coreclr/names.h"

#include <algorithm>

#include "profiler_native/coreclr/awaits/awaiters.h"
#include "profiler_native/coreclr/il_offsets.h"
#include "profiler_native/model/counters.h"
#include "profiler_native/model/thread_flags.h"

// An ID must never reach the runtime after its code has been unloaded, so an unload waits until everything
// that is known has been named. Naming has two steps, because the two kinds of unload can wait for different
// things.
//
// Resolving finds a frame's function, and names it if it is a dynamic method. None of those calls waits for a
// GC. That matters, because a dynamic method is unloaded in cooperative mode, and so holds up any GC.
//
// Spelling reads metadata and debug information, under the runtime's locks, whose holders may be waiting for
// a GC. Only a module's unload waits for it, in preemptive mode and with none of those locks.

namespace mxt {

InternTable<TypeId, Type, 12> types;

namespace {

enum class Step : uint8_t { none, resolved, named };

struct NamedFrame {
    MethodName method;
    RuntimeId function;
    uint32_t native_offset;  // Of a return address in its method's code; 0 if that is unknown.
    std::atomic<Step> step;
};

struct NamedType {
    TypeName name;
    std::atomic<Step> step;
};

// Calls `visit` for each record that is new since `done`. A thread can be held up while it fills a record in.
// That record is passed over for now, which is safe: the thread is running that code, so it is not being
// unloaded.
template <class Id, class T, class Visit>
void visit_new(const Interner<Id, T>& interned, uint32_t& done, Visit visit) {
    bool has_gap = false;
    for (uint32_t next = done + 1; next <= interned.last(); next++) {
        bool is_filled = interned.is_filled(next);
        if (is_filled) visit(Id{next});
        if (!(has_gap |= !is_filled)) done = next;
    }
}

// Removes the items for which `ends` is true.
template <class Id, class Ends>
void retire_where(Vector<Id>& items, Ends ends) {
    items.shorten(static_cast<size_t>(std::remove_if(items.begin(), items.end(), ends) - items.begin()));
}

class Names {
public:
    template <class Action>
    void name_all_then(Action action) {
        Untracked untracked;
        if (has_stopped_.load()) return;
        Locked locked(spelling_lock_);
        describe_loaded_modules();
        visit_new(frames, frames_spelt_, [this](FrameId id) { spell(id); });
        visit_new(types, types_spelt_, [this](TypeId id) { spell(id); });
        visit_new(nodes, nodes_seen_, [this](NodeId id) { note_call(nodes[id]); });
        visit_new(counters, counters_seen_, [this](CounterId id) { note_allocation(counters[id].key); });
        action();
    }

    void forget_module(RuntimeId module) {
        name_all_then([=] {
            AssemblyId unloaded = note_module_unloading(module);
            retire_where(mortal_types_, [=](TypeId type) {
                bool ends = of(type).lifetime.ends_with(unloaded);
                if (ends) types[type].retired.store(true, relaxed);
                return ends;
            });
            retire_where(mortal_frames_, [=](FrameId frame) {
                bool ends = of(frame).lifetime.ends_with(unloaded);
                if (ends) retire_frame(frame);
                return ends;
            });
            code_generation.fetch_add(1, release);
        });
    }

    void forget_dynamic_method(RuntimeId function) {
        Untracked untracked;
        if (has_stopped_.load()) return;
        Locked locked(resolving_lock_);
        visit_new(frames, frames_resolved_, [this](FrameId id) { resolve(id); });
        retire_where(dynamic_frames_, [=](FrameId frame) {
            bool ends = frames_[static_cast<uint32_t>(frame)].function == function;
            if (ends) retire_frame(frame);
            return ends;
        });
    }

    MethodName of(FrameId frame) {
        const NamedFrame* named = frames_.ensure(static_cast<uint32_t>(frame));
        return named && named->step.load(acquire) == Step::named ? named->method : MethodName{};
    }

    TypeName of(TypeId type) {
        const NamedType* named = types_.ensure(static_cast<uint32_t>(type));
        return named && named->step.load(acquire) == Step::named ? named->name : TypeName{};
    }

    const InlinedFrames& inlined() const { return inlined_; }

    void stop() { has_stopped_.store(true); }

private:
    // Null for a frame that is not managed code.
    NamedFrame* record_of(FrameId id) {
        const Frame& frame = frames[id];
        bool is_managed = !frame.is_marker() && frame.module == NativeModuleId{};
        return is_managed && !has_stopped_.load() ? frames_.ensure(static_cast<uint32_t>(id)) : nullptr;
    }

    void resolve(FrameId id) {
        NamedFrame* named = record_of(id);
        if (!named || named->step.load(relaxed) != Step::none) return;
        const Frame& frame = frames[id];
        if (frame.kind == FrameKind::method) {
            named->function = frame.value;
        } else if (frame.kind == FrameKind::awaiter ||
                   runtime->function_at(frame.value, &named->function, nullptr) != ok) {
            named->function = 0;
        }
        bool is_dynamic = named->function && runtime->is_dynamic(named->function);
        if (is_dynamic) named->method = spell_dynamic_method(named->function);
        if (named->method.kind == MethodKind::dynamic) dynamic_frames_.push(id);
        named->step.store(Step::resolved, release);
    }

    const NamedFrame* spell(FrameId id) {
        NamedFrame* named = record_of(id);
        if (!named || named->step.load(acquire) == Step::named) return named;
        {
            Locked locked(resolving_lock_);
            resolve(id);
        }
        const Frame& frame = frames[id];
        RuntimeId function, version;
        if (frame.kind == FrameKind::awaiter) {
            Awaiter awaiter = Awaiter::of(frame);
            named->method = spell_awaiter(types[awaiter.machine].type, awaiter.state);
        } else if (!named->function) {
            named->method.lifetime.ends_with_any = true;
        } else if (named->method.kind != MethodKind::unknown) {
            // It is a dynamic method, and may be gone by now.
        } else if (frame.kind == FrameKind::method) {
            named->method = spell_method(frame.value);
        } else if (const NamedFrame* whole = spell(method_frame(named->function))) {
            named->method = whole->method;
            bool is_found =
                !frame.is_lineless && runtime->function_at(frame.value, &function, &version) == ok;
            if (uintptr_t start = is_found ? body_at(function, version, frame.value - 1) : 0) {
                named->native_offset = static_cast<uint32_t>(frame.value - start);
                named->method.il = il_span_at(function, start, frame.value);
            }
        }
        if (named->method.lifetime.is_mortal()) mortal_frames_.push(id);
        named->step.store(Step::named, release);
        return named;
    }

    void spell(TypeId id) {
        NamedType* named = has_stopped_.load() ? nullptr : types_.ensure(static_cast<uint32_t>(id));
        if (!named || named->step.load(relaxed) == Step::named) return;
        named->name = spell_type(types[id].type);
        if (named->name.lifetime.is_mortal()) mortal_types_.push(id);
        named->step.store(Step::named, release);
    }

    void note_call(const Node& node) {
        const NamedFrame* callee = frames[node.frame].retired.load(relaxed) ? nullptr : spell(node.frame);
        if (!callee || !callee->function) return note_target(node.parent, {});
        // A dynamic method or a stub may be gone by now.
        auto nameless = [](RuntimeId) { return CallTarget{CallTarget::Kind::method}; };
        note_target(node.parent,
                    {callee->function, callee->method.token ? CallTarget::of_callee : +nameless, node.frame});
    }

    void note_allocation(const CounterKey& key) {
        const Type* type = key.heap == Heap::managed && key.detail ? &types[TypeId{key.detail}] : nullptr;
        note_target(key.node,
                    {type && !type->retired.load(relaxed) ? type->type : 0, CallTarget::of_allocation, {}});
    }

    void note_target(NodeId caller, const InlinedFrames::Target& target) {
        if (caller == NodeId{}) return;
        FrameId id = nodes[caller].frame;
        const NamedFrame* named = frames[id].retired.load(relaxed) ? nullptr : spell(id);
        if (!named || (!named->native_offset && named->method.kind != MethodKind::dynamic)) return;
        uintptr_t address = frames[id].value,
                  start = named->native_offset ? address - named->native_offset : 0;
        inlined_.note(id, named->method, {named->function, start, address, named->method.il}, target);
    }

    Slab<NamedFrame, Use::essential> frames_;
    Slab<NamedType, Use::essential> types_;
    std::atomic<bool> has_stopped_{false};

    SpinLock spelling_lock_;  // It comes before the resolving lock, and before any lock of the runtime.
    uint32_t frames_spelt_ = 0;
    uint32_t types_spelt_ = 0;
    uint32_t nodes_seen_ = 0;
    uint32_t counters_seen_ = 0;
    InlinedFrames inlined_;
    Vector<FrameId> mortal_frames_;
    Vector<TypeId> mortal_types_;

    SpinLock resolving_lock_;
    uint32_t frames_resolved_ = 0;
    Vector<FrameId> dynamic_frames_;
};

Names names;

}  // namespace

TypeId type_of(RuntimeId type) {
    return types.intern(
        mix(type), [=](const Type& known) { return known.type == type && !known.retired.load(relaxed); },
        [=](Type& fresh) { fresh.type = type; });
}

void name_new_code() {
    names.name_all_then([] {});
}
void hold_names(void (*action)(void*), void* data) {
    names.name_all_then([=] { action(data); });
}
MethodName name_of(FrameId frame) { return names.of(frame); }
TypeName name_of(TypeId type) { return names.of(type); }
const InlinedFrames& inlined_frames() { return names.inlined(); }
void forget_module(RuntimeId module) { names.forget_module(module); }
void forget_dynamic_method(RuntimeId function) { names.forget_dynamic_method(function); }
void stop_naming() { names.stop(); }

}  // namespace mxt
