// Stands in for a NativeAOT program: its functions have that compiler's symbols, and lie in its section.
#include <stdlib.h>

#define METHOD(function, symbol)                                                                     \
    void* function(size_t size) __asm__("\"" symbol "\"") __attribute__((section("__managedcode"))); \
    void* function(size_t size)

void* SystemNative_Malloc(size_t size) { return malloc(size); }

METHOD(allocate, "S_P_CoreLib_System_Runtime_InteropServices_NativeMemory__Alloc_0") {
    return SystemNative_Malloc(size);
}

METHOD(add, "NativeAot_Shop_Cart__Add") { return allocate(size); }  // @Add

METHOD(load, "NativeAot_Shop_Store__LoadAsync_d__3__MoveNext") { return add(size); }

METHOD(start, "NativeAot_Program___Main__") { return load(size); }

int main(void) { return !start(1234567); }
