#include "shadowstack/clr_internals/inline_tree_request.h"

#include <stdlib.h>

namespace mxt {
namespace {

constexpr char variable[] = "DOTNET_RichDebugInfo";
bool is_ours;

}  // namespace

void set_inline_tree_variable() {
    is_ours = !getenv(variable) && !getenv("COMPlus_RichDebugInfo") && setenv(variable, "1", 0) == 0;
}

void unset_inline_tree_variable() {
    if (is_ours) unsetenv(variable);
}

bool is_inline_tree_variable_ours() { return is_ours; }

}  // namespace mxt
