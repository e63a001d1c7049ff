#include "profiler_native/coreclr/names.h"

#include <algorithm>

#include "profiler_native/coreclr/il_offsets.h"
#include "profiler_native/model/losses.h"
#include "profiler_native/model/own_thread.h"
#include "profiler_native/model/switches.h"

namespace mxt {

InternTable<TypeId, Type, 12> types;

namespace {

struct NamedFrame {
    MethodName method;
    RuntimeId function;
    bool is_named;
};

// Held across calls into the runtime, so the program's threads wait for it only within a limit.
SpinLock naming_lock;
std::atomic<bool> has_stopped{false};

Slab<NamedFrame, Use::essential> frame_names;
Slab<TypeName, Use::essential> type_names;
std::atomic<uint32_t> frames_named{0};
std::atomic<uint32_t> types_named{0};
Vector<FrameId> mortal_frames;
Vector<FrameId> dynamic_frames;
Vector<TypeId> mortal_types;

const NamedFrame* name_frame(FrameId id) {
    NamedFrame* named = frame_names.ensure(static_cast<uint32_t>(id));
    const Frame& frame = frames[id];
    if (!named || named->is_named || frame.kind == FrameKind::marker || frame.module != NativeModuleId{})
        return named;
    RuntimeId version;
    if (frame.kind == FrameKind::method) {
        *named = {spell_method(frame.value), frame.value, true};
    } else if (runtime->function_at(frame.value, &named->function, &version) != ok) {
        named->method.lifetime.ends_with_any = true;
    } else if (runtime->is_dynamic(named->function)) {
        named->method = spell_method(named->function);
    } else if (const NamedFrame* whole = name_frame(method_frame(named->function))) {
        named->method = whole->method;
        named->method.il = il_span_at(named->function, version, frame.value);
    }
    if (named->method.lifetime.is_mortal()) mortal_frames.push(id);
    if (named->method.kind == MethodKind::dynamic) dynamic_frames.push(id);
    return named;
}

void name_type(TypeId id) {
    TypeName* name = type_names.ensure(static_cast<uint32_t>(id));
    if (name && (*name = spell_type(types[id].type)).lifetime.is_mortal()) mortal_types.push(id);
}

template <class Id, class T, class Name>
void name_each(const Interner<Id, T>& interned, std::atomic<uint32_t>& named, Name name) {
    for (uint32_t next = named.load(relaxed) + 1; next <= interned.last() && !has_stopped.load(); next++) {
        if (!interned.wait_until_filled(next)) return;
        name(Id{next});
        named.store(next, release);
    }
}

// Removes the items for which `ends` is true.
template <class Id, class Ends>
void retire_where(Vector<Id>& items, Ends ends) {
    items.resize(static_cast<size_t>(std::remove_if(items.begin(), items.end(), ends) - items.begin()));
}

// Names everything while the IDs are still good, then runs `retire`.
template <class Retire>
void name_all_then(Retire retire) {
    Untracked untracked;
    if (has_stopped.load()) return;
    if (!lock_within(naming_lock, 5 * one_second)) {
        // A dead ID must never reach the runtime, and there is no telling which of the unnamed ones are.
        count_loss(Loss::names_of_unloaded_code);
        has_stopped.store(true);
        return;
    }
    name_each(frames, frames_named, name_frame);
    name_each(types, types_named, name_type);
    retire();
    naming_lock.unlock();
}

}  // namespace

TypeId type_of(RuntimeId type) {
    return types.intern(
        mix(type), [=](const Type& known) { return known.type == type && !known.retired.load(relaxed); },
        [=](Type& fresh) { fresh.type = type; });
}

void name_new_code() {
    if (runtime) name_all_then([] {});
}

void hold_names(void (*action)()) { name_all_then(action); }

MethodName name_of(FrameId frame) {
    auto index = static_cast<uint32_t>(frame);
    const NamedFrame* named = index <= frames_named.load(acquire) ? frame_names.ensure(index) : nullptr;
    return named ? named->method : MethodName{};
}

TypeName name_of(TypeId type) {
    auto index = static_cast<uint32_t>(type);
    const TypeName* name = index <= types_named.load(acquire) ? type_names.ensure(index) : nullptr;
    return name ? *name : TypeName{};
}

void forget_module(RuntimeId module) {
    name_all_then([=] {
        AssemblyId unloaded = note_module_unloading(module);
        retire_where(mortal_types, [=](TypeId type) {
            bool ends = name_of(type).lifetime.ends_with(unloaded);
            if (ends) types[type].retired.store(true, relaxed);
            return ends;
        });
        retire_where(mortal_frames, [=](FrameId frame) {
            bool ends = frame_names[static_cast<uint32_t>(frame)].method.lifetime.ends_with(unloaded);
            if (ends) retire_frame(frame);
            return ends;
        });
        code_generation.fetch_add(1, release);
    });
}

void forget_dynamic_method(RuntimeId function) {
    name_all_then([=] {
        retire_where(dynamic_frames, [=](FrameId frame) {
            bool ends = frame_names[static_cast<uint32_t>(frame)].function == function;
            if (ends) retire_frame(frame);
            return ends;
        });
    });
}

void stop_naming() {
    name_all_then([] { has_stopped.store(true); });
}

}  // namespace mxt
