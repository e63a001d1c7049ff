#include "profiler_native/coreclr/spelling.h"

#include <algorithm>

#include "profiler_native/coreclr/alignment_fillers.h"
#include "shadowstack/clr_internals/method_table.h"

namespace mxt {
namespace {

// Generic types can nest without end, and each level takes stack.
constexpr unsigned deepest = 24;
constexpr uint32_t most_arguments = 32;

// The runtime's arguments for a generic type or method, where it knows them, and the declared parameters.
struct Instantiation {
    RuntimeId arguments[most_arguments];
    uint32_t argument_count = 0;
    Token parameters[most_arguments];
    uint32_t parameter_count = 0;
    uint32_t used = 0;
};

class Speller {
public:
    Lifetime lifetime;
    // All reference types share a method's code. An inlined copy knows its own, but must get the same name.
    bool shares_references = false;

    AssemblyId add_type(Text& text, RuntimeId type) {
        if (depth_ == deepest || text.is_full()) {
            lifetime.ends_with_any = true;
            text.add("...");
            return {};
        }
        depth_++;
        RuntimeId element = type;
        RuntimeId inner;
        uint32_t rank;
        while (element && runtime->array_class(element, &inner, &rank) == ok) element = inner;
        AssemblyId assembly = add_named_type(text, element);
        // C# lists the outermost array's brackets first.
        for (; type != element && runtime->array_class(type, &inner, &rank) == ok; type = inner) {
            text.add("[");
            while (rank-- > 1) text.add(",");
            text.add("]");
        }
        depth_--;
        return assembly;
    }

    // With `generated`, compiler-generated nested types are left out, and the innermost one's name goes
    // there.
    void add_definition(Text& text, Metadata& metadata, Token type, Instantiation& generics,
                        StringId* generated) {
        generics.parameter_count = metadata.generic_parameters(type, generics.parameters, most_arguments);
        Token chain[deepest] = {type};
        unsigned length = 1;
        while (length < deepest && metadata.enclosing_type(chain[length - 1], &chain[length]) == ok) length++;
        for (unsigned level = length; level-- > 0;) {
            if (metadata.type(chain[level], name_) < 0) name_[0] = 0;
            bool is_nested = level + 1 < length;
            size_t name_length = 0;
            while (name_[name_length] && name_[name_length] != u'`') name_length++;
            // C# starts generated names with <, and Visual Basic puts a $ in them.
            bool is_generated = name_[0] == u'<' || std::count(name_, name_ + name_length, u'$');
            if (generated && is_nested && (is_generated || *generated != StringId{})) {
                *generated = Text().add_utf16(name_, name_length).intern();
                continue;
            }
            text.add(is_nested ? "." : "").add_utf16(name_, name_length);
            // A nested type repeats the parameters of the types around it.
            Token own[most_arguments];
            add_arguments(text, metadata, generics,
                          metadata.generic_parameters(chain[level], own, most_arguments));
        }
    }

    // Adds the arguments that have not been used yet, up to number `end`.
    void add_arguments(Text& text, Metadata& metadata, Instantiation& generics, uint32_t end) {
        end = std::min(end, generics.parameter_count);
        if (generics.used >= end) return;
        for (const char* separator = "<"; generics.used < end; generics.used++, separator = ", ") {
            text.add(separator);
            if (generics.used < generics.argument_count && !is_shared(generics.arguments[generics.used])) {
                add_type(text, generics.arguments[generics.used]);
            } else if (metadata.generic_parameter(generics.parameters[generics.used], name_) >= 0) {
                text.add_utf16(name_);
            }
        }
        text.add(">");
    }

    Metadata* open(RuntimeId module, AssemblyId& id) {
        if ((id = assembly_of(module)) == AssemblyId{}) {
            lifetime.ends_with_any = true;  // Past the memory cap, there is no telling if it is collectible.
            return nullptr;
        }
        if (assemblies[id].is_collectible) {
            lifetime.ends_with_any |= lifetime.collectible != AssemblyId{} && lifetime.collectible != id;
            lifetime.collectible = id;
        }
        return assemblies[id].metadata;
    }

    StringId method_name(Metadata& metadata, Token method, Token* owner) {
        return metadata.method(method, owner, name_) >= 0 ? Text().add_utf16(name_).intern() : StringId{};
    }

private:
    AssemblyId add_named_type(Text& text, RuntimeId type) {
        Instantiation generics;
        RuntimeId module;
        Token token;
        AssemblyId assembly{};
        auto is_described = [&](RuntimeId id) {
            return id && runtime->class_info(id, &module, &token, most_arguments, &generics.argument_count,
                                             generics.arguments) >= 0;
        };
        // The runtime describes no pointer types, which arrays can hold. Nor does it the classes that it
        // makes for continuations, so those get the name of their base.
        if (!is_described(type)) {
            lifetime.ends_with_any = true;
            MethodTable table;
            if (type % sizeof type || !peek(type, table) || !is_described(table.parent)) {
                text.add("void*");
                return assembly;
            }
        }
        if (Metadata* metadata = open(module, assembly))
            add_definition(text, *metadata, token, generics, nullptr);
        return assembly;
    }

    bool is_shared(RuntimeId type) {
        uint32_t offset;
        return is_placeholder(type) || (shares_references && runtime->box_layout(type, &offset) != ok);
    }

    // Code shared by all reference types has System.__Canon as its argument.
    bool is_placeholder(RuntimeId type) {
        static RuntimeId placeholder;
        RuntimeId module;
        Token token;
        if (!placeholder && runtime->class_info(type, &module, &token, 0, nullptr, nullptr) >= 0) {
            AssemblyId assembly;
            Metadata* metadata = open(module, assembly);
            bool is_core_library = assembly == AssemblyId{1};
            if (metadata && is_core_library && metadata->type(token, name_) >= 0 &&
                strcmp(Text().add_utf16(name_).c_str(), "System.__Canon") == 0) {
                placeholder = type;
            }
        }
        return type == placeholder;
    }

    unsigned depth_ = 0;
    Metadata::Name name_;
};

// `type` is 0 for shared generic code. `own` has the method's generic arguments.
MethodName spell_declared_method(RuntimeId type, RuntimeId module, Token token, Instantiation& own) {
    Speller speller;
    speller.shares_references = true;
    MethodName method{};
    Instantiation of_type;
    Token owner = 0;
    method.token = token;
    Metadata* metadata = speller.open(module, method.assembly);
    if (!metadata) return method;
    method.kind = MethodKind::ordinary;
    method.name = speller.method_name(*metadata, method.token, &owner);

    // Shared generic code has no class, and so nothing tells which assemblies it depends on.
    Token ignored;
    if (type)
        runtime->class_info(type, &module, &ignored, most_arguments, &of_type.argument_count,
                            of_type.arguments);
    speller.lifetime.ends_with_any |= !type;
    Text text;
    speller.add_definition(text, *metadata, owner, of_type, &method.generated);
    method.owner = text.intern();

    Text arguments;
    own.parameter_count = metadata->generic_parameters(method.token, own.parameters, most_arguments);
    // A generic method's state machine or closure holds that method's arguments.
    speller.add_arguments(arguments, *metadata, own.parameter_count ? own : of_type, most_arguments);
    method.arguments = arguments.intern();
    method.lifetime = speller.lifetime;
    return method;
}

}  // namespace

MethodName spell_dynamic_method(RuntimeId function) {
    Metadata::Name name = {};
    runtime->dynamic_function_name(function, name);
    MethodName method{};
    method.name = Text().add_utf16(name, Metadata::longest_name).intern();
    method.kind = strncmp(text_of(method.name), "IL_STUB", 7) == 0 ? MethodKind::stub : MethodKind::dynamic;
    method.lifetime.ends_with_any = true;
    return method;
}

TypeName spell_type(RuntimeId type) {
    if (type == filler_class) return {intern_string("<alignment filler>"), {}, {}, false};
    Speller speller;
    Text text;
    AssemblyId assembly = speller.add_type(text, type);
    uint32_t offset;
    return {text.intern(), assembly, speller.lifetime, runtime->box_layout(type, &offset) == ok};
}

MethodName spell_method(RuntimeId function) {
    Instantiation own;
    RuntimeId type = 0, module = 0;
    Token token = 0;
    if (runtime->function_info(function, &type, &module, &token, most_arguments, &own.argument_count,
                               own.arguments) < 0) {
        return {};
    }
    MethodName method = spell_declared_method(type, module, token, own);
    if (method.kind == MethodKind::ordinary && is_exception_dispatcher(function))
        method.kind = MethodKind::stub;
    return method;
}

MethodName spell_awaiter(RuntimeId machine, uint32_t state) {
    RuntimeId module;
    Token type;
    bool is_known = runtime->class_info(machine, &module, &type, 0, nullptr, nullptr) >= 0;
    Metadata* metadata = is_known ? metadata_of(module) : nullptr;
    Token token = metadata ? metadata->find_method(type, u"MoveNext") : 0;
    if (!token) return {};
    // It must read as it does while it runs, when shared code has no class.
    Instantiation none;
    MethodTable table;
    bool has_own_code = table.read(machine) && !table.shares_code();
    MethodName method = spell_declared_method(has_own_code ? machine : 0, module, token, none);
    method.il = IlCode({module, token}).await_with_state(state);
    return method;
}

MethodName spell_method(MethodToken definition) {
    Instantiation none;
    return spell_declared_method(0, definition.module, definition.token, none);
}

}  // namespace mxt
