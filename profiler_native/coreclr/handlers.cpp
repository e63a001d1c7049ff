#include "profiler_native/coreclr/handlers.h"

#include <initializer_list>

#include "profiler_native/coreclr/assemblies.h"
#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/model/switches.h"

namespace mxt {
namespace {

bool starts_with_any(const char16_t* text, std::initializer_list<const char16_t*> starts) {
    for (const char16_t* start : starts) {
        const char16_t* at = text;
        while (*start && *start == *at) start++, at++;
        if (!*start) return true;
    }
    return false;
}

bool is_compiled_expression(RuntimeId function) {
    Metadata::Name name = {};
    return runtime->is_dynamic(function) && runtime->dynamic_function_name(function, name) >= 0 &&
           starts_with_any(name, {u"lambda_method"});
}

bool is_dotnets_own(RuntimeId module) {
    Metadata::Name path = {};
    uintptr_t base = 0;
    uint32_t flags = 0;
    if (runtime->module_info(module, &base, Metadata::longest_name, path, &flags) < 0) return true;
    const char16_t* file = path;
    for (const char16_t* at = path; *at; at++) {
        if (*at == u'/') file = at + 1;
    }
    return starts_with_any(file, {u"System.", u"Microsoft."});
}

// Mappers and serialisers compile expressions too. They call accessors, constructors and operators, which
// stay inlined.
bool could_be_handler(RuntimeId function) {
    RuntimeId type = 0, module = 0;
    Token token = 0, owner = 0;
    if (runtime->function_info(function, &type, &module, &token, 0, nullptr, nullptr) < 0 ||
        is_dotnets_own(module)) {
        return false;
    }
    Metadata* metadata = metadata_of(module);
    Metadata::Name name = {};
    return metadata && metadata->method(token, &owner, name) >= 0 &&
           !starts_with_any(name, {u"get_", u"set_", u"op_", u".ctor"});
}

}  // namespace

void decide_inlining(RuntimeId caller, RuntimeId callee, int32_t* is_allowed) {
    Untracked untracked;
    *is_allowed = !(is_compiled_expression(caller) && could_be_handler(callee));
}

}  // namespace mxt
