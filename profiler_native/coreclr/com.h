// The few COM interfaces of CoreCLR that the profiler uses, declared by vtable slot.
// Signatures: corprof.idl and cor.h in dotnet/runtime.
#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

using Result = int32_t;
using RuntimeId = uintptr_t;  // A FunctionID, ClassID, ModuleID, ThreadID or ObjectID.
using Token = uint32_t;

inline constexpr Result ok = 0;
inline constexpr Result no_interface = static_cast<Result>(0x80004002);
inline constexpr Result failed = static_cast<Result>(0x80004005);
inline constexpr Result cancel_activation = static_cast<Result>(0x80131375);

struct Guid {
    uint32_t first;
    uint16_t second;
    uint16_t third;
    uint8_t rest[8];

    bool operator==(const Guid& other) const { return __builtin_memcmp(this, &other, sizeof other) == 0; }
};

class ComObject {
public:
    template <class Interface>
    Interface* as() {
        void* found = nullptr;
        return call(0, &Interface::id, &found) == ok ? static_cast<Interface*>(found) : nullptr;
    }
    void release() { call(2); }

    // An address in the code that implements this object.
    uintptr_t code_address() const { return reinterpret_cast<uintptr_t>(methods_[0]); }

protected:
    template <class... Arguments>
    MXT_INLINE Result call(int slot, Arguments... arguments) {
        return reinterpret_cast<Result (*)(void*, Arguments...)>(methods_[slot])(this, arguments...);
    }

private:
    void* const* methods_;
};

// IMetaDataImport2.
struct Metadata : ComObject {
    static constexpr Guid id{0xFCE5EFA0, 0x8BBA, 0x4F8E, {0xA0, 0x36, 0x8F, 0x20, 0x22, 0xB0, 0x84, 0x66}};
    static constexpr uint32_t longest_name = 1024;
    using Name = char16_t[longest_name];

    Result find_type(const char16_t* name, Token* type) { return call(9, name, Token{0}, type); }
    Result scope(Name& name, Guid* mvid) { return call(10, name, longest_name, nullptr, mvid); }
    Result type(Token type, Name& name) {
        return call(12, type, name, longest_name, nullptr, nullptr, nullptr);
    }
    Result method(Token method, Token* owner, Name& name) {
        return call(30, method, owner, name, longest_name, nullptr, nullptr, nullptr, nullptr, nullptr,
                    nullptr);
    }
    // 0 if the type has none.
    Token find_method(Token type, const char16_t* name) {
        void* enumeration = nullptr;
        Token method = 0;
        uint32_t count;
        call(19, &enumeration, type, name, &method, uint32_t{1}, &count);
        call(3, enumeration);
        return method;
    }
    struct MethodFlags {
        uint32_t attributes, implementation;
    };
    MethodFlags method_flags(Token method) {
        MethodFlags flags{};
        call(30, method, nullptr, nullptr, uint32_t{0}, nullptr, &flags.attributes, nullptr, nullptr, nullptr,
             &flags.implementation);
        return flags;
    }
    Result type_reference(Token type, Name& name) {
        return call(14, type, nullptr, name, longest_name, nullptr);
    }
    Result member_reference(Token member, Token* owner, Name& name) {
        return call(31, member, owner, name, longest_name, nullptr, nullptr, nullptr);
    }
    Result type_signature(Token type, const uint8_t** signature, uint32_t* length) {
        return call(44, type, signature, length);
    }
    Result generic_method(Token instantiation, Token* method) {
        return call(67, instantiation, method, nullptr, nullptr);
    }
    template <class Visit>
    void for_each_field(Token type, Visit visit) {
        void* enumeration = nullptr;
        Token field;
        for (uint32_t count; call(20, &enumeration, type, &field, uint32_t{1}, &count) == ok;) visit(field);
        call(3, enumeration);
    }
    Result field(Token field, Name& name) {
        return call(57, field, nullptr, name, longest_name, nullptr, nullptr, nullptr, nullptr, nullptr,
                    nullptr, nullptr);
    }
    Result field_signature(Token field, uint32_t* attributes, const uint8_t** signature, uint32_t* length) {
        return call(57, field, nullptr, nullptr, uint32_t{0}, nullptr, attributes, signature, length, nullptr,
                    nullptr, nullptr);
    }
    Result enclosing_type(Token nested, Token* enclosing) { return call(62, nested, enclosing); }
    uint32_t generic_parameters(Token owner, Token* parameters, uint32_t capacity) {
        void* enumeration = nullptr;
        uint32_t count = 0;
        call(65, &enumeration, owner, parameters, capacity, &count);
        call(3, enumeration);
        return count;
    }
    Result generic_parameter(Token parameter, Name& name) {
        return call(66, parameter, nullptr, nullptr, nullptr, nullptr, name, longest_name, nullptr);
    }
};

// IMetaDataDispenser.
struct MetadataDispenser : ComObject {
    static constexpr Guid class_id{
        0xE5CB7A31, 0x7512, 0x11D2, {0x89, 0xCE, 0x00, 0x80, 0xC7, 0x92, 0xE5, 0xD8}};
    static constexpr Guid id{0x809C652E, 0x7396, 0x11D2, {0x97, 0x71, 0x00, 0xA0, 0xC9, 0xB4, 0xD5, 0x0C}};

    Result open(const void* bytes, uint32_t length, Metadata** metadata) {
        constexpr uint32_t read_only = 0x10;
        return call(5, bytes, length, read_only, &Metadata::id, metadata);
    }
};

struct GenerationBounds {
    int32_t generation;
    uintptr_t start;
    uintptr_t length;
    uintptr_t reserved_length;
};

struct ExceptionClause {
    int32_t type;
    uintptr_t pc;
    uintptr_t frame_pointer;
    uintptr_t shadow_stack_pointer;
};

struct IlRange {
    uint32_t il_offset;
    uint32_t native_start;
    uint32_t native_end;
};

struct CodeRange {
    uintptr_t start;
    size_t size;
};

enum ModuleFlags : uint32_t { dynamic_module = 4, collectible_module = 8, flat_layout = 0x20 };

struct FieldOffset {
    Token token;
    uint32_t offset;
};

struct EventProvider {
    const char16_t* name;
    uint64_t keywords;
    uint32_t level;
    const char16_t* filter;
};

// ICorProfilerModuleEnum and ICorProfilerThreadEnum.
struct IdList : ComObject {
    bool next(RuntimeId& id) {
        uint32_t count = 0;
        return call(7, uint32_t{1}, &id, &count) == ok && count == 1;
    }
};

struct FrozenBounds {
    uintptr_t start;
    uintptr_t length;
    uintptr_t reserved_length;
};

// ICorProfilerInfo14, from .NET 8, which is the first to have frozen objects.
struct FrozenHeap : ComObject {
    static constexpr Guid id{0xF460E352, 0xD76D, 0x4FE9, {0x83, 0x5F, 0xF6, 0xAF, 0x9D, 0x6E, 0x86, 0x2D}};

    Result bounds(uint32_t capacity, uint32_t* count, FrozenBounds* bounds) {
        return call(112, capacity, count, bounds);
    }
};

// ICorProfilerInfo12, which .NET 6 and later have.
struct Runtime : ComObject {
    static constexpr Guid id{0x27B24CCD, 0x1CB1, 0x47C5, {0x96, 0xEE, 0x98, 0x19, 0x0D, 0xC3, 0x09, 0x59}};
    using Mapper = uintptr_t(RuntimeId function, void* data, int32_t* wants_hooks);
    using ReferenceVisitor = int32_t(RuntimeId object, RuntimeId* slot, void* data);
    using FrameVisitor = Result(RuntimeId function, uintptr_t pc, uintptr_t, uint32_t, uint8_t*, void* data);

    Result array_class(RuntimeId type, RuntimeId* element, uint32_t* rank) {
        int32_t element_kind;
        return call(11, type, &element_kind, element, rank);
    }
    Result module_metadata(RuntimeId module, Metadata** metadata) {
        return call(21, module, uint32_t{0}, &Metadata::id, metadata);
    }
    Result il_body(RuntimeId module, Token method, const uint8_t** header, uint32_t* size) {
        return call(22, module, method, header, size);
    }
    Result force_collection() { return call(28); }
    Result walk_stack(FrameVisitor* visit, void* data) {
        return call(36, RuntimeId{0}, visit, uint32_t{0}, data, nullptr, uint32_t{0});
    }
    Result function_info(RuntimeId function, RuntimeId* type, RuntimeId* module, Token* token,
                         uint32_t capacity, uint32_t* count, RuntimeId* arguments) {
        return call(38, function, uintptr_t{0}, type, module, token, capacity, count, arguments);
    }
    Result class_info(RuntimeId type, RuntimeId* module, Token* token, uint32_t capacity, uint32_t* count,
                      RuntimeId* arguments) {
        return call(41, type, module, token, nullptr, capacity, count, arguments);
    }
    Result base_class(RuntimeId type, RuntimeId* module, RuntimeId* base) {
        return call(41, type, module, nullptr, base, uint32_t{0}, nullptr, nullptr);
    }
    Result class_layout(RuntimeId type, FieldOffset* fields, uint32_t capacity, uint32_t* count) {
        return call(40, type, fields, capacity, count, nullptr);
    }
    Result box_layout(RuntimeId type, uint32_t* offset) { return call(47, type, offset); }
    Result thread_domain(RuntimeId thread, RuntimeId* domain) { return call(48, thread, domain); }
    // This and `thread_static_address` give 0 while the field has no storage.
    uintptr_t static_address(RuntimeId type, Token field, RuntimeId domain) {
        uintptr_t address;
        return call(50, type, field, domain, &address) == ok ? address : 0;
    }
    Result static_storage(RuntimeId type, Token field, uint32_t* storage) {
        return call(53, type, field, storage);
    }
    uintptr_t thread_static_address(RuntimeId type, Token field, RuntimeId domain, RuntimeId thread) {
        uintptr_t address;
        return call(68, type, field, domain, thread, &address) == ok ? address : 0;
    }
    pid_t system_id_of(RuntimeId thread) {
        pid_t id = 0;
        call(12, thread, &id);
        return id;
    }
    Result object_references(RuntimeId object, ReferenceVisitor* visit, void* data) {
        return call(93, object, visit, data);
    }
    Result generation_bounds(uint32_t capacity, uint32_t* count, GenerationBounds* bounds) {
        return call(54, capacity, count, bounds);
    }
    // Negative if the runtime does not say.
    int32_t generation_of(RuntimeId object) {
        GenerationBounds range;
        return call(55, object, &range) == ok ? range.generation : -1;
    }
    uint32_t loh_threshold() {
        uint32_t bytes = 0;
        call(95, &bytes);
        return bytes;
    }
    Result exception_clause(ExceptionClause* clause) { return call(56, clause); }
    Result set_mapper(Mapper* mapper) { return call(59, mapper, nullptr); }
    Result set_hooks(void (*enter)(), void (*leave)(), void (*tail_call)()) {
        return call(61, enter, leave, tail_call);
    }
    Result list_modules(IdList** list) { return call(66, list); }
    template <class Visit>
    void for_each_thread(Visit visit) {
        IdList* list = nullptr;
        if (call(71, &list) != ok) return;
        for (RuntimeId thread; list->next(thread);) visit(thread);
        list->release();
    }
    Result version(uint16_t* major, uint16_t* minor, uint16_t* build) {
        return call(67, nullptr, nullptr, major, minor, build, nullptr, uint32_t{0}, nullptr, nullptr);
    }
    Result module_info(RuntimeId module, uintptr_t* base, uint32_t capacity, char16_t* path,
                       uint32_t* flags) {
        uint32_t length;
        return call(70, module, base, capacity, &length, path, nullptr, flags);
    }
    Result object_size(RuntimeId object, size_t* size) { return call(80, object, size); }
    Result events(uint32_t* low, uint32_t* high) { return call(81, low, high); }
    Result set_events(uint32_t low, uint32_t high) { return call(82, low, high); }
    bool is_dynamic(RuntimeId function) {
        int32_t dynamic = 0;
        return call(87, function, &dynamic) == ok && dynamic;
    }
    RuntimeId current_thread() {
        RuntimeId thread = 0;
        call(13, &thread);
        return thread;
    }
    // A return address needs no adjusting: no method ends with a call, and a fault's address can be the
    // first.
    Result function_at(uintptr_t address, RuntimeId* function, RuntimeId* version) {
        return call(88, address, function, version);
    }
    // Unlike `function_at`, this works outside a callback, though only through an AddressLookupGate. It gives
    // `failed` for a dynamic method or a stub, and another error if the runtime is busy.
    Result declared_function_at(uintptr_t address, RuntimeId* function) { return call(7, address, function); }
    Result dynamic_function_name(RuntimeId function, Metadata::Name& name) {
        RuntimeId module;
        const void* signature;
        uint32_t signature_length, length;
        return call(89, function, &module, &signature, &signature_length, Metadata::longest_name, &length,
                    name);
    }
    Result code_starts(RuntimeId function, RuntimeId version, uint32_t capacity, uint32_t* count,
                       uintptr_t* starts) {
        return call(90, function, version, capacity, count, starts);
    }
    Result il_ranges(uintptr_t code_start, uint32_t capacity, uint32_t* count, IlRange* ranges) {
        return call(91, code_start, capacity, count, ranges);
    }
    Result code_ranges(uintptr_t code_start, uint32_t capacity, uint32_t* count, CodeRange* ranges) {
        return call(92, code_start, capacity, count, ranges);
    }
    bool is_frozen(RuntimeId object) {
        int32_t frozen = 0;
        return call(94, object, &frozen) == ok && frozen;
    }
    // In the runtime's own copy. A null value removes the variable.
    Result change_environment(const char16_t* name, const char16_t* value) { return call(100, name, value); }
    Result start_events(const EventProvider* providers, uint32_t count, uint64_t* session) {
        return call(101, count, providers, int32_t{0}, session);
    }
    Result stop_events(uint64_t session) { return call(103, session); }
    Result provider_name(uintptr_t provider, uint32_t capacity, char16_t* name) {
        uint32_t length;
        return call(105, provider, capacity, &length, name);
    }
};

// Null until the profiler is initialised.
extern Runtime* runtime;

}  // namespace mxt
