// The less usual ways in which a process ends, and those that the tracer's threads would stand in the way of.
#pragma once

namespace mxt {

// Call once, when the writer has started.
void watch_for_endings();

// Forked children are not recorded, and the user must be told if the work may go on in one.
void note_surviving_children();
void note_daemon();

// If the program has one thread, ends the recording and waits for the tracer's to go. Returns whether they
// did.
bool leave_program_alone();

}  // namespace mxt
