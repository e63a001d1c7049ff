// All that the native unit tests need: TEST(name) { CHECK(...); }. Each test file is one program, and an
// argument picks one test.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace mxt::testing {

struct Test {
    static inline Test* first = nullptr;
    static inline Test** last = &first;

    Test(const char* test_name, void (*test_body)()) : name(test_name), body(test_body) {
        *last = this;
        last = &next;
    }

    const char* name;
    void (*body)();
    Test* next = nullptr;
};

[[noreturn]] inline void fail(const char* file, int line, const char* claim) {
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, claim);
    _Exit(1);
}

template <class Left, class Right>
void check_equal(Left left, Right right, const char* file, int line, const char* claim) {
    auto actual = static_cast<long long>(left);
    auto expected = static_cast<long long>(right);
    if (actual == expected) return;
    fprintf(stderr, "%lld (%#llx) is not %lld (%#llx)\n", actual, actual, expected, expected);
    fail(file, line, claim);
}

}  // namespace mxt::testing

#define TEST(name)                                      \
    static void name();                                 \
    static mxt::testing::Test name##_test{#name, name}; \
    static void name()

#define CHECK(...) ((__VA_ARGS__) ? void() : mxt::testing::fail(__FILE__, __LINE__, #__VA_ARGS__))

// For integers and enumerations; it shows both values.
#define CHECK_EQ(left, right) mxt::testing::check_equal(left, right, __FILE__, __LINE__, #left " == " #right)

int main(int count, char** arguments) {
    int ran = 0;
    for (auto* test = mxt::testing::Test::first; test; test = test->next) {
        if (count > 1 && strcmp(arguments[1], test->name) != 0) continue;
        fprintf(stderr, "%s\n", test->name);
        test->body();
        ran++;
    }
    return ran ? 0 : 1;
}
