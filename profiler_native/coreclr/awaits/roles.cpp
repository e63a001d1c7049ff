#include "profiler_native/coreclr/awaits/roles.h"

#include <optional>

#include "profiler_native/model/thread_flags.h"
#include "shadowstack/clr_internals/address_lookup_gate.h"
#include "shadowstack/clr_internals/async_names.h"
#include "shadowstack/clr_internals/runtime_async.h"
#include "shadowstack/unwind/managed_code.h"

namespace mxt {
namespace {

Slab<FrameFacts> all_facts;

Role settle(FrameFacts& facts, Role role, uint32_t identity = 0) {
    facts.identity.store(identity, relaxed);
    facts.role.store(role, release);
    return role;
}

bool is_async_machine(Metadata& metadata, Token type) {
    bool found = false;
    metadata.for_each_field(type, [&](Token field) {
        Metadata::Name name;
        found = found || (metadata.field(field, name) >= 0 && is_named(name, async_machine_fields));
    });
    return found;
}

Role role_in_core_library(Metadata& metadata, Token type, const char16_t* method) {
    Metadata::Name name;
    if (metadata.type(type, name) < 0) return Role::library;
    if (is_named(name, box_classes) || is_named(name, resuming_class) || is_named(method, resuming_methods))
        return Role::resumer;
    if (is_named(name, task_class) && is_named(method, task_running_method)) return Role::task_runner;
    if (is_named(name, runtime_async_task_class) && is_named(method, dispatcher_methods))
        return Role::dispatcher;
    for (Token outer; metadata.enclosing_type(type, &outer) == ok;) type = outer;
    bool is_of_tasks = metadata.type(type, name) >= 0 &&
                       (starts_with(name, task_namespace) || is_named(name, async_helpers_class));
    return is_of_tasks ? Role::task_part : Role::library;
}

Role find_role_of_method(FrameFacts& facts, RuntimeId function, const RuntimeAccess& access) {
    RuntimeId type, module;
    Token token, owner;
    constexpr Token of_dynamic_method = 0x06000000;
    if (runtime->function_info(function, &type, &module, &token, 0, nullptr, nullptr) < 0 ||
        token == of_dynamic_method)
        return settle(facts, Role::unmanaged);
    Metadata* metadata = access.metadata(module);
    if (!metadata)
        return access.level() == RuntimeAccess::callback ? settle(facts, Role::ordinary) : Role::unknown;
    Metadata::Name name;
    if (metadata->method(token, &owner, name) < 0) return settle(facts, Role::ordinary);
    if (is_named(name, machine_method) && is_async_machine(*metadata, owner))
        return settle(facts, Role::machine, identity_of(module, owner));
    Role role =
        module == core_library_module() ? role_in_core_library(*metadata, owner, name) : Role::ordinary;
    return settle(facts, role, identity_of(module, token));
}

// Where the runtime cannot be asked, code from the JIT still names its method in its header.
FrameId find_method(FrameFacts& facts, uintptr_t address, RuntimeAccess::Level level) {
    RuntimeId function = 0;
    std::optional<Result> result;
    auto ask = [&] { result = runtime->declared_function_at(address, &function); };
    if (level == RuntimeAccess::callback) ask();
    if (level == RuntimeAccess::pinvoke) address_lookups.pass(ask);
    if (result == ok && function) return method_frame(function);
    if (result == ok || result == failed) {
        settle(facts, Role::unmanaged);
        return {};
    }
    ManagedCode code;
    if (facts.is_precompiled.load(relaxed)) return {};
    if (!find_ready_to_run_code(address, code) && find_compiled_code(address, code))
        return method_frame(code.method);
    facts.is_precompiled.store(true, relaxed);
    return {};
}

MXT_NOINLINE Role find_role(FrameFacts& facts, const Frame& frame, const RuntimeAccess& access) {
    bool is_managed = frame.kind == FrameKind::code && frame.module == NativeModuleId{};
    if (!is_managed && frame.kind != FrameKind::method) return settle(facts, Role::unmanaged);
    Untracked untracked;
    KeepErrno keep;
    RuntimeAccess::Level level = access.level();
    if (level == RuntimeAccess::nothing) return Role::unknown;
    if (frame.kind == FrameKind::method) return find_role_of_method(facts, frame.value, access);

    FrameId method = facts.method.load(acquire);
    if (method == FrameId{}) method = find_method(facts, frame.value, level);
    if (method == FrameId{}) return facts.role.load(acquire);
    facts.method.store(method, release);
    Role role = role_of(method, access);
    return role == Role::unknown ? role : settle(facts, role, identity_of(method));
}

}  // namespace

FrameFacts* facts_of(FrameId frame) { return all_facts.ensure(static_cast<uint32_t>(frame)); }

Role role_of(FrameId frame, const RuntimeAccess& access) {
    FrameFacts* facts = facts_of(frame);
    if (!facts) return Role::unknown;
    Role role = facts->role.load(acquire);
    return MXT_LIKELY(role != Role::unknown) ? role : find_role(*facts, frames[frame], access);
}

uint32_t identity_of(FrameId frame) {
    const FrameFacts* facts = facts_of(frame);
    return facts ? facts->identity.load(relaxed) : 0;
}

}  // namespace mxt
