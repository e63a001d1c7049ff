#include "profiler_native/coreclr/call_target.h"

#include <string_view>

#include "profiler_native/coreclr/assemblies.h"

namespace mxt {
namespace {

using Kind = CallTarget::Kind;
using Name = std::u16string_view;

// The top byte of a token (ECMA-335, II.22).
enum Table : uint32_t {
    type_ref = 1,
    type_def,
    method_def = 6,
    member_ref = 0xA,
    type_spec = 0x1B,
    method_spec = 0x2B
};

// The attributes of a method (II.23.1.10).
constexpr uint32_t static_method = 0x10, virtual_method = 0x40;

// Only the last part counts: an explicit implementation's name starts with its interface.
uint64_t hash_of(Name name) {
    uint64_t hash = 0;
    for (char16_t letter : name) hash = letter == u'.' ? 0 : mix(hash + letter);
    return hash;
}

// The generic type that a TypeSpec instantiates (II.23.2.12). 0 for a type parameter or an array.
Token generic_type_of(Metadata& metadata, Token specification) {
    constexpr uint8_t generic_instance = 0x15;
    const uint8_t* bytes;
    uint32_t length;
    if (metadata.type_signature(specification, &bytes, &length) < 0 || length < 5 ||
        bytes[0] != generic_instance) {
        return 0;
    }
    uint32_t size = bytes[2] < 0x80 ? 1 : bytes[2] < 0xC0 ? 2 : 4;
    uint32_t coded = bytes[2] & (size == 1 ? 0x7Fu : 0x3Fu);
    for (uint32_t at = 3; at < 2 + size && at < length; at++) coded = coded << 8 | bytes[at];
    return (coded & 3 ? type_ref : type_def) << 24 | coded >> 2;
}

// Empty if the token names no one type.
Name type_name(Metadata& metadata, Token type, Metadata::Name& name) {
    if (type >> 24 == type_spec) type = generic_type_of(metadata, type);
    bool is_named = type >> 24 == type_def
                        ? metadata.type(type, name) >= 0
                        : type >> 24 == type_ref && metadata.type_reference(type, name) >= 0;
    return is_named ? name : u"";
}

CallTarget method_target(Metadata& metadata, Token owner, Name name) {
    Metadata::Name owner_name;
    return {name == u".ctor" ? Kind::constructor : Kind::method,
            hash_of(type_name(metadata, owner, owner_name)), hash_of(name)};
}

// CastHelpers, StaticsHelpers and the like.
bool is_jit_helper(Name owner) {
    constexpr Name prefix = u"System.Runtime.CompilerServices.", suffix = u"Helpers";
    return owner.size() > prefix.size() && Name(owner.data(), prefix.size()) == prefix &&
           Name(owner.end() - suffix.size(), suffix.size()) == suffix;
}

}  // namespace

CallTarget CallTarget::of_callee(RuntimeId function) { return of_method(MethodToken::of(function)); }

CallTarget CallTarget::of_method(MethodToken callee) {
    Metadata* metadata = callee.token ? metadata_of(callee.module) : nullptr;
    Metadata::Name name, owner_name;
    Token owner;
    if (!metadata || metadata->method(callee.token, &owner, name) < 0 || Name(name) == u".cctor") return {};
    CallTarget target = method_target(*metadata, owner, name);
    if (callee.module == core_library_module() && is_jit_helper(type_name(*metadata, owner, owner_name)))
        target.kind = Name(name) == u"Box" || Name(name) == u"Box_Nullable" ? Kind::box_helper : Kind::helper;
    target.definition = callee;
    return target;
}

CallTarget CallTarget::of_allocation(RuntimeId type) {
    RuntimeId element, module;
    uint32_t rank;
    Token token;
    Metadata::Name name;
    bool is_array = runtime->array_class(type, &element, &rank) == ok;
    if (is_array) type = element;
    bool is_named = type && runtime->class_info(type, &module, &token, 0, nullptr, nullptr) >= 0;
    Metadata* metadata = is_named ? metadata_of(module) : nullptr;
    return {is_array ? Kind::array : Kind::object, metadata ? hash_of(type_name(*metadata, token, name)) : 0};
}

CallTarget CallTarget::of_instruction(RuntimeId module, const IlCall& call) {
    Metadata* metadata = metadata_of(module);
    Metadata::Name name;
    if (!metadata || call.opcode == IlCall::throw_) return {};
    if (call.opcode == IlCall::calli) return {Kind::method};
    if (call.opcode == IlCall::box || call.opcode == IlCall::newarr) {
        return {call.opcode == IlCall::box ? Kind::object : Kind::array,
                hash_of(type_name(*metadata, call.token, name))};
    }
    Token method = call.token, owner;
    if (method >> 24 == method_spec && metadata->generic_method(method, &method) < 0) return {};
    if (method >> 24 == member_ref)
        return metadata->member_reference(method, &owner, name) < 0 ? CallTarget{}
                                                                    : method_target(*metadata, owner, name);
    if (method >> 24 != method_def || metadata->method(method, &owner, name) < 0) return {};
    CallTarget target = method_target(*metadata, owner, name);
    uint32_t attributes = metadata->method_flags(method).attributes;
    if (!(attributes & virtual_method) || (call.opcode == IlCall::call && !(attributes & static_method)))
        target.definition = {module, method};
    return target;
}

bool CallTarget::names(const CallTarget& seen) const {
    // A string's constructors stand for methods named Ctor.
    if (kind == Kind::constructor && (seen.kind == Kind::object || seen.method == hash_of(u"Ctor")))
        return type == seen.type;
    // The core library makes most strings with this, and it has no frame.
    if (seen.kind == Kind::object && method == hash_of(u"FastAllocateString")) return type == seen.type;
    if (is_allocation()) {
        return kind == seen.kind ? !type || type == seen.type
                                 : kind == Kind::object && seen.kind == Kind::box_helper;
    }
    if (definition.token) return definition == seen.definition;
    // An override has another owner, so only a constructor's must agree.
    return method && method == seen.method && (kind != Kind::constructor || type == seen.type);
}

bool CallTarget::is_related_to(const CallTarget& seen) const {
    return is_call() && type && type == seen.type && seen.kind != Kind::array;
}

bool CallTarget::is_common_in_runtime() const {
    return type == hash_of(kind == Kind::array ? u"Object" : u"String");
}

bool CallTarget::is_virtual() const {
    return definition.token &&
           (metadata_of(definition.module)->method_flags(definition.token).attributes & virtual_method);
}

bool CallTarget::invokes_delegate() const { return method == hash_of(u"Invoke"); }

}  // namespace mxt
