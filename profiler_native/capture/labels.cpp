#include "profiler_native/capture/labels.h"

#include "profiler_native/capture/thread_state.h"
#include "profiler_native/mixedtrace.h"
#include "profiler_native/model/losses.h"

namespace mxt {
namespace {

constexpr size_t longest_label = 128;
constexpr uint32_t most_labels = 256;

enum class LabelId : uint32_t {};
Interner<LabelId, StringId, Use::essential> labels;
TrieRoot label_root;

}  // namespace

StringId label_of(const char* text) {
    size_t length = text ? strnlen(text, longest_label) : 0;
    while (length && (text[length] & 0xC0) == 0x80) length--;
    if (!length) return {};
    uint64_t hash = hash_of(text, length);
    auto matches = [=](StringId known) {
        return strings[known].length == length && memcmp(text_of(known), text, length) == 0;
    };
    LabelId id = labels.find(label_root, hash, matches);
    if (id == LabelId{} && labels.last() < most_labels) {
        StringId fresh = intern_string(text, length);
        if (fresh != StringId{})
            id = labels.intern(label_root, hash, matches, [=](StringId& to) { to = fresh; });
    }
    if (id != LabelId{}) return labels[id];
    count_loss(Loss::labels_past_limit);
    return intern_string("(other labels)");
}

}  // namespace mxt

int mixedtrace_set_label(const char* label) {
    using namespace mxt;
    if (!switches.active.load(acquire)) return ESRCH;
    ReentryGuard guard;
    ThreadState* state = current_thread_state();
    if (!state) return ENOMEM;
    state->label = label_of(label);
    state->refresh_contexts();
    return 0;
}
