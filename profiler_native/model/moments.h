// The kinds of moment in a trace. docs/format.md says when each is written.
#pragma once

namespace mxt {

enum class MomentKind { tick, snapshot, stop, reset, closing, exit, exec };

inline constexpr const char* moment_kind_names[] = {"tick",    "snapshot", "stop", "reset",
                                                    "closing", "exit",     "exec"};

inline bool is_snapshot(MomentKind kind) { return kind == MomentKind::snapshot || kind == MomentKind::stop; }

}  // namespace mxt
