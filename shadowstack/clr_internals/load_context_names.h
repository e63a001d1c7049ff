// How to tell that an AssemblyLoadContext was asked to unload and cannot.
//
// The runtime has a long weak handle or a strong one to each context. A collectible one also has a
// LoaderAllocator, to which all its types and objects refer. That has a long weak handle, and until Unload is
// called a strong one. Unload also changes the context's state, and gives it a strong handle. The unloading
// goes on once a GC finds the LoaderAllocator dead.
//
// Tested on .NET 6 and 8 to 11. Without these names, no context counts as unloading.
#pragma once

#include <cstdint>

namespace mxt::load_context_names {

inline constexpr const char16_t* context_class = u"System.Runtime.Loader.AssemblyLoadContext";
inline constexpr const char16_t* allocator_class = u"System.Reflection.LoaderAllocator";
inline constexpr const char* state_field = "_state";
inline constexpr int32_t unloading_state = 1;

}  // namespace mxt::load_context_names
