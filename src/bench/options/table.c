// Every option, in the order of --help. Parsing, help, defaults, sweeps, --on, the `hetlin:` lines
// of an HPL.dat and the record's settings all come from these rows, whose terms table.h explains.
// To add an option, add a row, and a field for its value in options.h. A swept one has its field
// and its SweepAxis in record/test_case.h instead.
#include "table.h"

enum { MOST_CORES = 4096, MOST_TRIALS = 10000000 };

// clang-format off
#define WORDS(...) (const Word[]){__VA_ARGS__, {0}}
#define AUTO_OR(value_type) .type = (value_type), \
    .words = WORDS({"auto", AUTOMATIC}), .preset = "auto"
#define POSITIVE_REAL .type = REAL, .bounds = {1e-6, 1e15}, \
    .expected = "is not a positive number with no unit"
#define PRICE .type = REAL, .bounds = {1e-6, 1e6}, \
    .expected = "is not a number from 1e-06 to 1e6 with no unit, such as 0.75"

const Option option_table[] = {
    // The problem
    {"-n", "N", "Order of the matrix, or 80%, 30s, max or best",
        SOLVING | FAULTS | MODEL, IN_TEST_FROM_TO(n, sizing),
        .type = COMPOUND, .syntax = &ORDER_SYNTAX,
        .axis = AXIS_N, .key = "n", .in_fields = true,
        .no_effect = {TUNE_TAKES_ONE_N},
        .except[COMMAND_MODEL] = {"Order of the matrix", .syntax = &PLAIN_ORDER_SYNTAX},
        .except[COMMAND_TUNE].preset = "best",
        .except[COMMAND_FAULTS].preset = "1000"},
    {"--nb", "NB", "Block size; chosen when absent",
        SOLVING | FAULTS | MODEL, IN_TEST(nb),
        AUTO_OR(INTEGER), .bounds = {1, MAX_NB},
        .axis = AXIS_NB, .key = "nb", .in_fields = true},
    {"--grid", "PxQ", "Process grid; chosen when absent",
        SOLVING | FAULTS | MODEL, IN_TEST_FROM_TO(p, q),
        .type = COMPOUND, .syntax = &GRID_SYNTAX, .preset = "auto",
        .axis = AXIS_GRID, .key = "grid", .in_fields = true},
    {"--precision", "FORMAT", "fp64; or for HPL-MxP fp32, tf32, bf16 or fp16",
        SOLVING | FAULTS | SELFTEST | MODEL, IN_TEST(precision),
        .type = CHOICE, .preset = "fp64", .ignores_case = true,
        .words = WORDS({"fp64", FP64}, {"fp32", FP32}, {"tf32", TF32}, {"bf16", BF16},
                       {"fp16", FP16}),
        .axis = AXIS_PRECISION, .key = "precision",
        .except[COMMAND_TUNE].one_value_because = "each precision needs a tuning of its own"},
    {"--variants", "all|first", "Run every variant that the file lists, or one",
        SOLVING | MODEL, IN_REQUEST(sweep.netlib.first_variant_only),
        .type = CHOICE, .words = WORDS({"all", false}, {"first", true}), .preset = "all",
        .key = "variants", .in_fields = true,
        .no_effect = {TUNE_RUNS_ONE_VARIANT, WITHOUT_FILE}},

    // A rank's devices
    {"--threads", "T", "Compute threads per rank",
        SOLVING | FAULTS | SELFTEST, IN_REQUEST(job.rank.threads),
        AUTO_OR(INTEGER), .bounds = {1, MOST_CORES},
        .per_rank = true, .key = "threads"},
    {"--blas", "LIBRARY", "The CBLAS to load in place of OpenBLAS",
        SOLVING | FAULTS | SELFTEST, IN_REQUEST(job.rank.blas),
        .type = PATH, .file = INPUT,
        .per_rank = true, .key = "blas",
        .no_effect = {WITH_MACHINE}},
    {"--gpu", "auto|off|require", "Whether to use GPUs",
        SOLVING | FAULTS | SELFTEST, IN_REQUEST(job.rank.gpu),
        .type = CHOICE, .preset = "auto",
        .words = WORDS({"auto", GPU_AUTO}, {"off", GPU_OFF}, {"require", GPU_REQUIRE}),
        .per_rank = true, .key = "gpu"},
    {"--gpu-memory", "SIZE", "How much of its GPU a rank may use",
        SOLVING | FAULTS | MODEL, IN_REQUEST(job.rank.gpu_memory),
        AUTO_OR(SIZE),
        .per_rank = true, .key = "gpu_memory",
        .no_effect = {WITH_GPU_OFF, WITHOUT_GPU}},
    {"--split", "auto|F", "The GPU's share of the trailing update, 0 to 1",
        SOLVING | FAULTS | MODEL, IN_TEST(split),
        AUTO_OR(REAL), .bounds = {0, 1},
        .expected = "is not auto or a number from 0 to 1, such as 0.9",
        .axis = AXIS_SPLIT, .per_rank = true, .key = "split",
        .no_effect = {WITH_MACHINE, WITH_GPU_OFF, WITHOUT_GPU}},
    {"--panel", "auto|cpu|gpu|WIDTH", "Who factors the panel, or the hand-over width",
        SOLVING | FAULTS | MODEL, IN_TEST(panel),
        .type = INTEGER, .bounds = {1, MAX_NB}, .preset = "auto",
        .words = WORDS({"auto", AUTOMATIC}, {"cpu", PANEL_ON_CPU}, {"gpu", PANEL_ON_GPU}),
        .expected = "is not auto, cpu, gpu or a width from 1 to 1000000",
        .axis = AXIS_PANEL, .key = "panel",
        .no_effect = {WITH_MACHINE, WITH_GPU_OFF, WITHOUT_GPU}},
    {"--host-cores", "auto|K", "Cores per GPU reserved for feeding it",
        SOLVING | FAULTS | SELFTEST | MODEL, IN_TEST(host_cores),
        AUTO_OR(INTEGER), .bounds = {0, MOST_CORES},
        .axis = AXIS_HOST_CORES, .per_rank = true, .key = "host_cores",
        .no_effect = {WITH_MACHINE, MODEL_LACKS_FEEDING, WITH_GPU_OFF, SELFTEST_TAKES_ONE,
                      WITHOUT_GPU}},

    // The job
    {"--on", "'KEY=GLOB OPTIONS'", "Options for ranks whose host, cpu or gpu matches",
        SOLVING | FAULTS | SELFTEST, IN_REQUEST(job.rules),
        .type = COMPOUND, .syntax = &RULE_SYNTAX, .key = "on"},
    {"--expect-gpus", "K", "Refuse to run unless the job drives K GPUs",
        SOLVING | FAULTS | SELFTEST, IN_REQUEST(job.expected_gpus),
        .type = INTEGER, .bounds = {0, MAX_RANKS}, .absent = AUTOMATIC, .key = "expect_gpus",
        .no_effect = {GPUS_OF_LONE_PLAN}},
    {"--balance", "auto|off|W0:W1:...", "The ranks' weights: measured, equal or given",
        SOLVING | FAULTS, IN_REQUEST(job.balance),
        .type = COMPOUND, .syntax = &BALANCE_SYNTAX, .preset = "auto", .key = "balance",
        .no_effect = {WEIGHTS_WITH_MACHINE, BALANCE_OF_LONE_PLAN, ON_ONE_RANK}},
    {"--reproducible", NULL, "The same bits on every run",
        SOLVING, IN_REQUEST(job.reproducible), .type = FLAG, .key = "reproducible",
        .no_effect = {WITH_MACHINE}},
    {"--rates", "THREAD[:GPU[:LINK]]", "GF/s and GB/s to plan with until they are measured",
        RUN | PLAN, IN_REQUEST(job.rank.rates),
        .type = COMPOUND, .syntax = &RATES_SYNTAX, .per_rank = true, .key = "rates",
        .no_effect = {GPU_RATE_WITHOUT_GPU}},

    // Long runs, and faults
    {"--repeat", "K|TIME", "Run the sweep K times, or for TIME",
        RUN | PLAN, IN_REQUEST(run.repeat),
        .type = COMPOUND, .syntax = &REPEAT_SYNTAX, .preset = "1", .key = "repeat",
        .no_effect = {PLAN_LISTS_ONE_PASS}},
    {"--checkpoint", "DIR", "Save there, and resume from there",
        RUN | PLAN, IN_REQUEST(run.checkpoint_path), .type = PATH, .key = "checkpoint",
        .no_effect = {PLAN_DOES_NOT_SAVE}},
    {"--checkpoint-every", "TIME", "Between saves; follows from their cost when absent",
        RUN | PLAN | COST, IN_REQUEST(run.checkpoint_seconds),
        AUTO_OR(DURATION), .key = "checkpoint_every",
        .no_effect = {PLAN_DOES_NOT_SAVE},
        .except[COMMAND_COST].help = "An interval to price beside the best"},
    {"--time-limit", "TIME", "End cleanly within TIME",
        RUN | PLAN, IN_REQUEST(run.time_limit), .type = DURATION, .key = "time_limit",
        .no_effect = {ONLY_FOR_RUN}},
    {"--guard", "[=STEPS]", "Test checksums every STEPS steps, or 1% of the time",
        SOLVING | FAULTS, IN_TEST(guard),
        .type = INTEGER, .bounds = {1, MAX_ORDER}, .words = WORDS({"auto", AUTOMATIC}),
        .key = "guard",
        .except[COMMAND_FAULTS] = {"Steps between checks; 1 when absent", .preset = "1"}},
    {"--inject", "FAULT", "Flip a bit: step=K,rank=R,site=S,bit=B",
        RUN | PLAN, IN_REQUEST(run.injections), .type = COMPOUND, .syntax = &INJECTION_SYNTAX,
        .no_effect = {ONLY_FOR_RUN}},
    {"--trials", "K", "How many faults to inject; 2000 when absent",
        FAULTS, IN_REQUEST(faults.trials),
        .type = INTEGER, .bounds = {1, MOST_TRIALS}, .preset = "2000"},
    {"--seed", "S", "Which faults; 1 when absent",
        FAULTS, IN_REQUEST(faults.seed), .type = INTEGER, .bounds = {0, INT32_MAX}, .preset = "1"},

    // Planning, tuning and reporting
    {"--rpeak", "GFLOPS", "The job's peak rate",
        SOLVING | REPORT, IN_REQUEST(job.rpeak), POSITIVE_REAL, .unit = 1e9, .key = "rpeak",
        .no_effect = {WITH_MACHINE, ON_MXP},
        .except[COMMAND_REPORT].help = "The job's peak rate, in place of the record's"},
    {"--machine", "RECORD", "Plan for the nodes of an earlier run",
        PLAN | MODEL, IN_REQUEST(machine_path), .type = PATH, .file = INPUT,
        .except[COMMAND_MODEL].help = "Use the figures that selftest --json measured"},
    {"--budget", "TIME", "How long to search; 5m when absent",
        TUNE, IN_REQUEST(tune.budget_seconds), .type = DURATION, .preset = "5m"},
    {"-o", "FILE", "Where the HPL.dat or the page goes",
        TUNE | REPORT, IN_REQUEST(outputs.product_path),
        .type = PATH, .file = OUTPUT, .takes_dash = true,
        .except[COMMAND_TUNE].help = "Where the HPL.dat goes",
        .except[COMMAND_REPORT].help = "Where the page goes; hetlin-report.html when absent"},
    {"--top500", NULL, "Print the figures for a submission",
        REPORT, IN_REQUEST(report.top500), .type = FLAG},
    {"--power-watts", "W", "A meter's reading for one run",
        REPORT, IN_REQUEST(report.power_watts), POSITIVE_REAL},
    {"--power-of", "RECORD[:TEST]", "Which run that was, where there are several",
        REPORT, IN_REQUEST(report.metered_run), .type = PATH},

    // Cost
    {"--price", "PRICE", "Of an instance for an hour, on demand",
        COST, IN_REQUEST(market.on_demand_price), PRICE, .absent = AUTOMATIC},
    {"--spot-price", "PRICE", "The same on spot",
        COST, IN_REQUEST(market.spot_price), PRICE, .absent = AUTOMATIC},
    {"--interruptions", "RATE", "How many an instance has in an hour, such as 0.05",
        COST, IN_REQUEST(market.interruption_rate),
        .type = REAL, .bounds = {0, 1e6}, .absent = AUTOMATIC,
        .expected = "is not a number from 0 to 1e6 with no unit, such as 0.75"},
    {"--price-history", "FILE", "Spot prices to replay: AWS's JSON, or a CSV",
        COST, IN_REQUEST(market.history_path), .type = PATH, .file = INPUT},
    {"--deadline", "TIME", "Within which the bid must finish the run",
        COST, IN_REQUEST(market.deadline_seconds), .type = DURATION, .absent = AUTOMATIC,
        .no_effect = {WITHOUT_HISTORY}},
    {"--instances", "K", "How many the job takes; its hosts when absent",
        COST, IN_REQUEST(market.instances),
        .type = INTEGER, .bounds = {1, MAX_RANKS}, .absent = AUTOMATIC},
    {"--save-time", "TIME", "Lost to one save, in place of the record's",
        COST, IN_REQUEST(market.save_seconds), .type = DURATION, .absent = AUTOMATIC,
        .no_effect = {WITHOUT_SPOT}},
    {"--resume-time", "TIME", "Of one resume, in place of the record's",
        COST, IN_REQUEST(market.resume_seconds), .type = DURATION, .absent = AUTOMATIC},
    {"--restart-time", "TIME", "Until new instances are up",
        COST, IN_REQUEST(market.restart_seconds), .type = DURATION, .absent = AUTOMATIC,
        .no_effect = {WITHOUT_SPOT}},

    // The model
    {"--assume", "NAME=VALUE", "Set a figure of the model; may be repeated",
        MODEL, IN_REQUEST(assumed), .type = COMPOUND, .syntax = &ASSUMPTION_SYNTAX,
        .no_effect = {GPU_SIZE_TWICE}},

    // Output
    {"--json", "FILE", "Write the record; with -, in place of the report",
        SOLVING | FAULTS | SELFTEST | MODEL | COST, IN_REQUEST(outputs.json_path),
        .type = PATH, .file = RUN_OUTPUT, .takes_dash = true,
        .except[COMMAND_SELFTEST].help = "Measure the model's figures too, and write the record",
        .except[COMMAND_TUNE].help = "The record of the search; -o's FILE.json when absent",
        .except[COMMAND_COST].help = "Write the figures; with -, in place of the text"},
    {"--trace", "FILE", "Write a timeline for Perfetto",
        RUN | PLAN | MODEL, IN_REQUEST(outputs.trace_path), .type = PATH, .file = RUN_OUTPUT,
        .no_effect = {ONLY_FOR_RUN}},
    {"--progress", NULL, "Show progress away from a terminal too",
        RUN | PLAN, IN_REQUEST(outputs.progress), .type = FLAG,
        .no_effect = {ONLY_FOR_RUN}},
    {"--quiet", NULL, "Print netlib's lines alone",
        SOLVING, IN_REQUEST(outputs.quiet), .type = FLAG,
        .no_effect = {ONLY_FOR_RUN},
        .except[COMMAND_TUNE].help = "Do not print the search"},
    {"--help", NULL, "Print this help", EVERY, .type = ACTION},
    {"--version", NULL, "Print the version", EVERY, .type = ACTION},
    {0},
};
// clang-format on

_Static_assert(COUNT_OF(option_table) <= MAX_OPTIONS, "an OptionSet has a bit for each row");

const Option *option_named(const char *name) {
    for (const Option *option = option_table; option->name; option++)
        if (same_text(option->name, name))
            return option;
    return NULL;
}
