// How the main thread tells the watchdog what it is doing. The watchdog answers other ranks within
// these calls, so every loop that may last for seconds makes them.
#pragma once

// Of several waits, the later one here is the more telling.
typedef enum {
    MADE_PROGRESS,
    WAITS_FOR_RANKS,
    WAITS_FOR_DISK,
    WAITS_FOR_CPU,
    WAITS_FOR_GPU,
    HAS_FAILED // and waits for another rank to end the job
} Activity;

// All zeros where nothing watches.
typedef struct {
    void *context;
    void (*note)(void *context, Activity activity);
} Watch;

static inline void watch_note(Watch watch, Activity activity) {
    if (watch.note)
        watch.note(watch.context, activity);
}

// A polling loop notes a wait once in so many polls.
enum { POLLS_PER_NOTE = 16 };
