// Writes a job's record as it goes, so that a kill at any moment leaves a whole file. Only rank 0
// has one.
#pragma once

#include "burn_in.h"

typedef struct Recorder Recorder;

// NULL, with the error, if the file cannot be written. Without --json the recorder writes nothing.
Recorder *recorder_open(RunSettings settings, const JobProfile *job, Error *why);
// All but the tests, for a command to fill in its own keys.
Record *recorder_head(Recorder *self);
// Each save then has the burn-in's verdict so far. It takes NULL too.
void recorder_follow(Recorder *self, const BurnIn *burn_in);

// These two also save, if the last save was long enough ago.
void recorder_add(Recorder *self, const RecordedTest *test);
void recorder_add_result(Recorder *self, const TestResult *result);
// A test of an earlier job keeps the JSON that it was read from, unknown keys too, but takes the
// status that it has now.
void recorder_add_earlier(Recorder *self, const RecordedTest *test);

// Saves and frees. False, after a message, if the record could not be written.
bool recorder_close(Recorder *self);
// The same, but a command that was refused before its first test leaves the file as it was.
bool recorder_close_after(Recorder *self, ExitStatus status);
// Frees, and writes nothing. It takes NULL too.
void recorder_discard(Recorder *self);
