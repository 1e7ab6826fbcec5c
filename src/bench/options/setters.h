// What each option does to the request. The setter of a list is called for each item in turn,
// with its index; the others get index 0.
// An Error from here is a predicate, such as "is not a number": the caller supplies the subject.
#pragma once

#include "input.h"

typedef struct {
    const char *text; // "" for an option without a value
    int index;
} Item;

typedef bool Setter(Item item, Request *request, Error *why);

Setter set_order, set_block_size, set_grid, set_precision, set_variants;
Setter set_threads, set_blas, set_gpu, set_gpu_memory, set_split, set_panel, set_host_cores;
Setter set_rule, set_expected_gpus, set_balance;
Setter set_reproducible, set_rates, set_repeat, set_rpeak, set_assumption;
Setter set_json, set_trace, set_progress, set_quiet;
Setter set_machine, set_budget, set_product, set_top500, set_power, set_metered_run;
Setter set_checkpoint, set_checkpoint_interval, set_time_limit;

// market.c
Setter set_on_demand_price, set_spot_price, set_interruption_rate, set_price_history, set_deadline;
Setter set_instances, set_save_time, set_resume_time, set_restart_time;

// faults.c
Setter set_guard, set_injection, set_trials, set_seed;

// For the setters' own use.
bool set_path(Item item, char path[MAX_PATH], Error *why);
